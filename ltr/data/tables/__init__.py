"""Any table, in any file format, as parsed columns with their line numbers."""
