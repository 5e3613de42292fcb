"""The site owner's report on what visitors searched for."""
