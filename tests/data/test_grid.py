import csv
import io
import random

import pytest

from ltr.data.tables.grid import BLANKS, split_blocks


def split(text, separator, lines_per_block=1000):
    lines = io.BytesIO(text.encode()).readlines()
    starts = range(0, len(lines), lines_per_block)
    blocks = [b"".join(lines[start : start + lines_per_block]) for start in starts]
    grids = split_blocks(blocks, separator)
    return [(int(grid.lines[n]), grid.row(n)) for grid in grids for n in range(len(grid))]


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_reads_what_the_csv_module_writes_with_each_rows_line(separator, quoting):
    chance = random.Random(0)
    # With tabs inside too, some rows of a TSV could be read in two ways.
    alphabet = ['"', '"', "\n", ",", "a", "年", " "]
    for _ in range(150):
        text, expected = io.StringIO(), []
        writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator="\n")
        for number in range(5):
            cells = ["".join(chance.choices(alphabet, k=chance.randrange(5))) for _ in "ab"]
            row = [*cells, "end"] if number else ["one", "two", "three"]
            expected.append((text.getvalue().count("\n") + 1, row))
            writer.writerow(row)
        assert split(text.getvalue(), separator, chance.randint(1, 6)) == expected


@pytest.mark.parametrize(
    "rows",
    [
        [["1", '"opens', "x"], ["2", "plain", "y"]],
        [["1", '"opens', "x"], ["2", "plain", "y"], ["3", 'a 5"', "z"]],
        [["1", '"opens', "x"], ["2", "y", 'closes"']],
        [["0", "a", "b"], ["1", '"opens', 'closes"']],
        [["1", '"iPhone" の使い方', 'say "hi"']],
    ],
)
@pytest.mark.parametrize("lines_per_block", [1, 9])
def test_stray_quotes_are_text(rows, lines_per_block):
    text = "".join("\t".join(row) + "\n" for row in rows)
    assert [row for _, row in split(text, "\t", lines_per_block)] == rows


def test_a_quoted_cell_may_hold_tabs_and_lines():
    rows = split('a\tb\n1\t"x\ty\n\tz\tw"\n2\t"p\tq"\n', "\t")
    assert rows[1:] == [(2, ["1", "x\ty\n\tz\tw"]), (4, ["2", "p\tq"])]


def test_an_unclosed_quote_in_a_csv_swallows_nothing():
    assert [row for _, row in split('1,"a\n2,"b"\n', ",")] == [["1", '"a'], ["2", "b"]]


def test_runs_of_blanks_split_as_python_does():
    chance = random.Random(1)
    lines = ["".join(chance.choices("ab  \t", k=chance.randrange(9))) for _ in range(300)]
    expected = [(n, line.split()) for n, line in enumerate(lines, 1) if line.split()]
    assert split("\n".join(lines) + "\n", BLANKS, 7) == expected
