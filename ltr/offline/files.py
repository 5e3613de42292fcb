"""Finding, naming and reading the runs and judgments that a user gives."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from ltr.data.formats.qrels import PAIR_KEY, read_qrels
from ltr.data.formats.queries import read_queries
from ltr.data.formats.runs import Pairs, is_ranx, read_run
from ltr.data.layouts import PAIR, QUERIES
from ltr.data.tables.reader import read_table
from ltr.data.tables.source import TextFile
from ltr.errors import InputError
from ltr.progress import log, progress

Runs = Mapping[str, Pairs] | Iterable[tuple[str, Pairs] | Pairs] | Path | str

# Documents that people keep in a folder of runs, such as the reports on them.
_NOT_RUNS = {".md", ".html", ".png", ".svg", ".pdf", ".tex", ".json", ".log"}


def run_files(arguments: Sequence[str], *, besides: Sequence[Path | None] = ()) -> dict[str, Path]:
    """The runs by name, from arguments that are each `FILE`, `NAME=FILE` or a folder.

    A file without a name is named by its path as typed. A folder's hidden files, its documents and
    the files in `besides` are passed over.
    """
    others = {path.resolve() for path in besides if path}
    files: dict[str, Path] = {}
    for argument in arguments:
        name, file = name_and_file(argument)
        if name == file and Path(file).is_dir():
            files |= {one: Path(one) for one in _runs_in(file, others)}
        elif files.setdefault(name, Path(file)) != Path(file):
            raise InputError(f"two runs are named {name}; give each its own name")
    return files


def name_and_file(argument: str) -> tuple[str, str]:
    """Either may hold "=", as in `k1=0.9=run.tsv`, so the file is the longest end that exists."""
    ends = [argument.split("=", cuts)[-1] for cuts in range(argument.count("=") + 1)]
    file = next(filter(os.path.exists, ends), ends[-1]) or argument
    return argument.removesuffix(f"={file}") or file, file


def named_runs(runs: Runs) -> Iterator[tuple[str, Pairs]]:
    """Each run with its name, however a Python user has listed them."""
    if isinstance(runs, Path | str):
        runs = run_files([str(runs)])
    names: set[str] = set()
    for place, run in enumerate(runs.items() if isinstance(runs, Mapping) else runs, 1):
        own_name = str(run) if isinstance(run, Path | str) else f"run {place}"
        name, pairs = run if isinstance(run, tuple | list) else (own_name, run)
        if name in names:
            raise InputError(f"two runs are named {name}; give each its own name")
        names.add(name)
        yield name, pairs
    if not names:
        raise InputError("no run is given; give one or more")


def read_runs(
    files: Mapping[str, Path], *, encoding: str | None = None
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each name with its run, read only when it is asked for."""
    with progress("Reading runs", len(files)) as advance:
        for name, path in files.items():
            yield name, read_run(path, encoding=encoding)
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


def of_queries(
    pairs: pd.DataFrame, path: Path | None, where: str, encoding: str | None
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows of the queries in a query file or a list of ids, and their texts if it has any."""
    if path is None:
        return pairs, {}
    is_text = path.suffix.lower() in (".txt", ".tsv", ".csv") and path.is_file()
    first = next(iter(TextFile(path, encoding).head), "").strip() if is_text else ""
    if "\t" not in first and "query_id" in QUERIES.positions([first]):  # Ids under a header.
        ids, texts = read_table(path, encoding=encoding).iloc[:, 0], {}
    else:
        queries = read_queries(path, encoding=encoding)
        ids, texts = queries["query_id"], dict(queries[["query_id", "text"]].to_numpy())
        # Without a header, a list of ids is read like a file of query texts.
        if queries["text"].isin(pairs["query_id"].unique()).mean() > 0.5:
            ids, texts = queries["text"], {}
    if (kept := pairs[pairs["query_id"].isin(ids)]).empty:
        raise InputError(f"{path}: none of these queries is {where}; check the ids")
    return kept, texts


def with_baseline(
    files: dict[str, Path], baseline: str | None
) -> tuple[dict[str, Path], str | None]:
    """The runs including the baseline, and the name that the baseline has among them.

    `baseline` may be a run's name, its file's name, any path to it, or a further run.
    """
    if baseline is None or baseline in files:
        return files, baseline
    name, path = next(iter(run_files([baseline]).items()))
    if path.exists():
        same = [known for known, file in files.items() if file.resolve() == path.resolve()]
        return (files, same[0]) if same else ({name: path} | files, name)
    named = [known for known, file in files.items() if baseline in (file.name, file.stem)]
    if len(named) != 1:
        raise InputError(f"--baseline {baseline} does not name one run; give its path")
    return files, named[0]


def files_in(folder: Path) -> list[Path]:
    """The files directly in a folder, by name, except hidden files and documents."""
    files = (path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")
    return sorted(path for path in files if path.suffix.lower() not in _NOT_RUNS or is_ranx(path))


def _runs_in(folder: str, others: set[Path]) -> list[str]:
    entries = sorted(path for path in Path(folder).iterdir() if not path.name.startswith("."))
    runs = [path.name for path in files_in(Path(folder)) if path.resolve() not in others]
    if not runs:
        raise InputError(f"{folder}: there is no run file in this folder; name files or a folder")
    if passed := [path.name for path in entries if path.name not in runs]:
        log.info("%s: not read as runs: %d (for example %s)", folder, len(passed), passed[0])
    # Unlike Path, this keeps the folder as it was typed.
    return [os.path.join(folder, name) for name in runs]  # noqa: PTH118
