"""TrueSkill and item response theory, and the games and responses that feed them."""
