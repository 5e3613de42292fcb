"""The learners, each of which fits a scoring function to a ranking dataset."""
