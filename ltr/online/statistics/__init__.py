"""What the credits of an experiment show, and how sure that is."""
