"""Multileaving, and experiments with simulated or live users."""
