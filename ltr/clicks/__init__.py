"""Click models: fitting, position correction and simulated users."""
