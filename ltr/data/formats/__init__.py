"""The field's file formats: queries, judgments, runs, click logs and dumps."""
