"""Texts as vectors, for the feature groups that match by meaning."""
