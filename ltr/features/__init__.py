"""Named groups of features over queries and their candidates."""
