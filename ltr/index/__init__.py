"""The index: analysed segments, merged into memory-mapped generations, and BM25 over them."""
