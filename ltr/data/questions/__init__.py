"""A site's own table of questions: its columns, its ids, and which rows are published."""
