"""Building, updating and repairing an index."""
