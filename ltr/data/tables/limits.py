"""Sizes far above real use. Past them the input is almost surely not what it was taken for."""

MAX_POST_CHARACTERS = 1_000_000
MAX_QUERY_CHARACTERS = 10_000
MAX_CANDIDATES = 100_000
MAX_ROW_BYTES = 16 * 2**20
MAX_FEATURES = 10_000
