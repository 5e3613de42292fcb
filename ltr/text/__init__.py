"""Text to terms: the Japanese and English analysers, and a site's own words."""
