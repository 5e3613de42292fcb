"""Options that several commands share. Commands import the rest of ltr only when they run."""

import re
from pathlib import Path
from typing import Annotated

from ltr.cli.commands import DEFAULT_WORKSPACE as DEFAULT_WORKSPACE
from ltr.cli.commands import Option
from ltr.errors import InputError


def output(help: str) -> Option:
    return Option("--output", "-o", writes="file", help=help)


Data = Annotated[
    Path | None, Option(help="The data folder: the one last used here, or else ./data.")
]
WorkspaceFolder = Annotated[Path, Option(help="Where the index and models are kept.")]
Encoding = Annotated[
    str | None, Option(help="The input files' encoding if not UTF-8: cp932, utf-16.")
]
Output = Annotated[Path | None, output("Write here instead of standard output.")]
Report = Annotated[
    Path | None, Option(writes="report", help="Also write a self-contained HTML report.")
]
Figures = Annotated[
    Path | None,
    Option(metavar="FOLDER", writes="file", help="Also save each plot there as PDF and SVG."),
]
Latex = Annotated[
    Path | None, Option(writes="latex", help="Also write one LaTeX table for a paper.")
]
Json = Annotated[bool, Option(help="Print the result as JSON.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
Language = Annotated[
    str | None, Option(metavar="ja|en", help="By default, that of the questions' script.")
]
UserDictionary = Annotated[
    Path | None, Option(help="Words for Sudachi to keep whole: word[,reading] a line.")
]
Synonyms = Annotated[Path | None, Option(help="The site's synonyms: a group a line.")]
Columns = Annotated[
    list[str] | None, Option(help="What your columns are: 件名=title,状態=published:公開,*=ignore.")
]
Sheets = Annotated[str | None, Option(metavar="A,B", help="The sheets or JSON lists to publish.")]
Replace = Annotated[bool, Option(help="Put another collection in place of the workspace's.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")]


def names(listed: str | None) -> list[str]:
    return [name.strip() for name in (listed or "").split(",") if name.strip()]


def run_file(argument: str) -> list[str]:
    """The file in `FILE` or `NAME=FILE`."""
    from ltr.offline.files import name_and_file

    return [name_and_file(argument)[1]]


def code_files(listed: str) -> list[str]:
    """The files among names such as `bm25,FILE.toml,FILE.py:Class`."""
    return [name.rpartition(":")[0] if ".py:" in name else name for name in names(listed)]


def column_mapping(options: list[str] | None) -> dict[str, str] | None:
    from ltr.data.layouts import joined_wishes

    mapping: dict[str, str] = {}
    for listed in options or ():
        # A comma ends a pair only if another pair follows, because a value may hold one.
        for pair in filter(str.strip, re.split(r",(?=[^,=]*=|\s*$)", listed)):
            match = re.fullmatch(r"(?s)\s*(.+?)\s*=\s*([\w.+]*published:.*?|[^=,]+?)\s*", pair)
            if match is None:
                raise InputError(
                    f"--columns {listed}: write each as YOURS=OURS, such as 件名=title"
                )
            mapping[match[1]] = joined_wishes(mapping.get(match[1], ""), match[2])
    return mapping or None
