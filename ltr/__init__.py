"""Learning to rank for Japanese community Q&A."""
