"""Offline evaluation: metrics, significance and fusion of runs."""
