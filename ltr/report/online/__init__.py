"""An online experiment, as text and as a page."""
