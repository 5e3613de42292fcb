"""A trained model, and how it is stored."""
