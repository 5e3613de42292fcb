"""Write the table of places inside dictionary words where Japanese text must not be cut.

    python -m eval.data.make_word_joints

Run it after changing Sudachi's dictionary or the rules in `ltr/text/languages/ja/cut_rules.py`,
and raise `ANALYSIS_VERSION`. A test fails until the table is current.
"""

from sudachipy import Dictionary

from ltr.text.languages.ja.cutter import write_word_joints

if __name__ == "__main__":
    write_word_joints(entry.surface() for entry in Dictionary().entries())
