"""The index: immutable segments of analysed questions, their merged postings, and exact top-k."""
