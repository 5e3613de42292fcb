"""The log of a live site: its file, its upkeep, and what it shows."""
