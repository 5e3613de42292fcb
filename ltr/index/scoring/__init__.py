"""BM25 and BM25F, with an exact top k."""
