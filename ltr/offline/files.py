"""Finding and reading the runs and judgments that are named on the command line."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from ltr.data.formats.pool_table import PAIR_KEY
from ltr.data.formats.qrels import read_qrels
from ltr.data.formats.runs import read_run
from ltr.data.layouts import PAIR
from ltr.data.tables.reader import read_table
from ltr.errors import InputError
from ltr.progress import log, progress

# Documents that people keep in a folder of runs, such as the reports on them.
_NOT_RUNS = {".md", ".html", ".png", ".svg", ".pdf", ".tex", ".json", ".log"}


def run_files(arguments: Sequence[str], *, besides: Sequence[Path | None] = ()) -> list[str]:
    """Each file as typed, and the files directly in each folder, by name.

    A folder's hidden files, documents and the files in `besides` are passed over.
    """
    others = {path.resolve() for path in besides if path}
    names = []
    for argument in arguments:
        names += _runs_in(argument, others) if Path(argument).is_dir() else [argument]
    return list(dict.fromkeys(names))


def read_runs(
    names: Sequence[str], *, encoding: str | None = None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each name with its run, read only when it is asked for."""
    with progress("Reading runs", len(names)) as advance:
        for name in names:
            yield name, read_run(Path(name), encoding=encoding)
            advance(1)


def read_judgments(paths: Sequence[Path], *, encoding: str | None) -> pd.DataFrame:
    """The judgments of several files. Where they grade a pair differently, the last one counts."""
    files = [read_qrels(path, encoding=encoding) for path in paths]
    if len(files) == 1:
        return files[0]
    judgments = pd.concat(files).drop_duplicates(keep="last")
    if regraded := judgments.duplicated(PAIR).sum():
        log.warning("Pairs that a later --qrels file grades differently, and decides: %d", regraded)
    return judgments.drop_duplicates(PAIR, keep="last", ignore_index=True)


def is_run_of(path: Path, query_ids: "pd.Series[str]", *, encoding: str | None) -> bool:
    """Whether this is an existing run that has any of these queries."""
    try:
        run = read_run(path, encoding=encoding) if path.is_file() else None
    except InputError:
        return False
    return run is not None and bool(query_ids.isin(run["query_id"].unique()).any())


def is_unused_pool(path: Path) -> bool:
    """Whether this is a table from `ltr pool` in which nobody has filled in a grade."""
    try:
        table = read_table(path)
    except InputError:
        return False
    return {PAIR_KEY, "grade"} <= set(table) and bool((table["grade"] == "").all())


def of_queries(pairs: pd.DataFrame, queries: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows of the queries in a query file or a list of ids, and their texts if it has any."""
    # A file that lists only ids is read like a file of query texts, so its ids are in the `text`
    # column, and `query_id` holds only the numbers 1, 2, 3 and so on.
    if queries["text"].isin(pairs["query_id"].unique()).mean() > 0.5:
        return pairs[pairs["query_id"].isin(queries["text"])], {}
    texts = dict(zip(queries["query_id"], queries["text"], strict=True))
    return pairs[pairs["query_id"].isin(queries["query_id"])], texts


def with_baseline(names: list[str], baseline: str | None) -> tuple[list[str], str | None]:
    """The runs' names, including the baseline, and the name that the baseline has among them.

    `baseline` may be any path to one of the runs, the file name of one, or a further run.
    """
    if baseline is None or baseline in names:
        return names, baseline
    path = Path(baseline)
    if path.exists():
        same = [name for name in names if Path(name).resolve() == path.resolve()]
        return (names, same[0]) if same else ([baseline, *names], baseline)
    named = [name for name in names if baseline in (Path(name).name, Path(name).stem)]
    if len(named) != 1:
        raise InputError(f"--baseline {baseline} does not name one run; give its path")
    return names, named[0]


def files_in(folder: Path) -> list[Path]:
    """The files directly in a folder, by name, except hidden files and documents."""
    return sorted(
        path
        for path in folder.iterdir()
        if path.is_file() and not path.name.startswith(".") and path.suffix.lower() not in _NOT_RUNS
    )


def _runs_in(folder: str, others: set[Path]) -> list[str]:
    entries = sorted(path for path in Path(folder).iterdir() if not path.name.startswith("."))
    runs = [path.name for path in files_in(Path(folder)) if path.resolve() not in others]
    if not runs:
        raise InputError(f"{folder}: there is no run file in this folder; name files or a folder")
    if passed := [path.name for path in entries if path.name not in runs]:
        log.info("%s: not read as runs: %d (for example %s)", folder, len(passed), passed[0])
    # Unlike Path, this keeps the folder as it was typed.
    return [os.path.join(folder, name) for name in runs]  # noqa: PTH118
