"""Ranking with an index and a model, and building the results that a person sees."""
