"""Every file format: what users hand in and what they get back, as frames of fixed columns."""
