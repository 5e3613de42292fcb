"""One table of results for a paper. It needs no LaTeX package."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ltr.progress import log
from ltr.report.render.text import escape_latex, format_column, printable, write_text

_EXTENSION = re.compile(r"(?i)\.(tsv|csv|txt|trec|run|res|jsonl?|parquet)(\.(gz|bz2|xz|zip))?$")
_JAPANESE_NOTE = "The table holds Japanese text, so compile it with LuaLaTeX-ja or upLaTeX."
_METRIC_NAMES = {"ndcg": "nDCG", "nerr": "nERR"} | {
    name: name.upper() for name in ("dcg", "err", "q", "map", "mrr", "ap", "rr", "rbp", "p", "r")
}


def write_latex(
    path: Path | str | None, values: pd.DataFrame, marks: pd.DataFrame | None, caption: str
) -> None:
    """Write `latex_table` to `path`, or to standard output."""
    table = latex_table(values, marks, caption)
    write_text(table, path)
    if path is not None:
        log.info("Wrote %s%s", path, f". {_JAPANESE_NOTE}" if _JAPANESE_NOTE in table else "")


def latex_table(values: pd.DataFrame, marks: pd.DataFrame | None, caption: str) -> str:
    """A `table` with a row for each run, and the highest value of each column in bold.

    `values` is indexed by the runs' full names. `marks` has the same shape, and holds what follows
    each value as a superscript, such as † or nothing. `caption` is plain text.
    A column of integers holds counts, so none of them is the best.
    """
    labels = paper_names(map(str, values.index))
    marks = (pd.DataFrame() if marks is None else marks).reindex_like(values)
    columns = [[escape_latex(label) for label in labels.values()]]
    columns += [_cells(values[name], marks[name]) for name in values]
    header = ["Run", *(escape_latex(_heading(str(name))) for name in values)]
    body = [
        r"\begin{table}[t]",
        r"\centering",
        rf"\caption{{{escape_latex(printable(caption))}}}",
        rf"\begin{{tabular}}{{l{'r' * values.shape[1]}}}",
        *(r"\hline", _row(header), r"\hline"),
        *(_row(list(cells)) for cells in zip(*columns, strict=True)),
        *(r"\hline", r"\end{tabular}", r"\end{table}"),
    ]
    comments = ["Written by ltr. The runs' full names:"]
    comments += [f"{label}: {printable(name)}" for name, label in labels.items()]
    if max("".join(body)) >= "\u3000":
        comments.append(_JAPANESE_NOTE)
    return "".join(f"{line}\n" for line in [*(f"% {comment}" for comment in comments), *body])


def paper_names(runs: Iterable[str]) -> dict[str, str]:
    """Each run's name without the folder that all share, and without a file's extension."""
    names = {run: printable(run) for run in runs}
    if len({re.sub(r"[^/\\]*$", "", name) for name in names.values()}) == 1:
        names = {run: re.split(r"[/\\]", name)[-1] or name for run, name in names.items()}
    stems = {run: _EXTENSION.sub("", name) or name for run, name in names.items()}
    return stems if len(set(stems.values())) == len(stems) else names


def _heading(name: str) -> str:
    """A metric as papers spell it: nDCG@10 for ndcg@10."""
    return re.sub("^[a-z]+(?=$|[@.(])", lambda word: _METRIC_NAMES.get(word[0], word[0]), name)


def _cells(values: pd.Series, marks: pd.Series) -> list[str]:
    texts = format_column("", values)
    best = texts[values.argmax()] if values.dtype.kind == "f" and values.count() > 1 else None
    cells = []
    for text, mark in zip(texts, marks, strict=True):
        cell = re.sub("^-", "$-$", text).replace("–", "--")
        cell = rf"\textbf{{{cell}}}" if text == best else cell
        if isinstance(mark, str) and mark:  # It takes no width, so that the digits stay aligned.
            cell += rf"\rlap{{\textsuperscript{{{escape_latex(mark)}}}}}"
        cells.append(cell)
    return cells


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
