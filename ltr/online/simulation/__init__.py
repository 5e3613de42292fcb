"""Simulated visitors, and the designs that spend their impressions."""
