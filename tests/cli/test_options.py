"""A function's annotated parameters become a command's options."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import click
import pytest

from ltr.cli.commands import Argument, Option, click_command


def parse(line):
    def command(
        run: Annotated[Path, Argument()],
        words: Annotated[list[str] | None, Argument()] = None,
        top_k: Annotated[int, Option(min=1)] = 10,
        share: Annotated[float | None, Option("--b", min=0, max=1)] = None,
        form: Annotated[Literal["1pl", "2pl"], Option()] = "2pl",
        qrels: Annotated[list[Path] | None, Option()] = None,
        since: Annotated[datetime | None, Option()] = None,
        as_typed: Annotated[bool, Option()] = False,
        remove: Annotated[Path | None, Option()] = None,
    ):
        found.extend([run, words, top_k, share, form, qrels, since, as_typed])

    found = []
    click_command("command", command, {})(line.split(), standalone_mode=False)
    return found


def test_values_arrive_in_their_annotated_types():
    assert parse("a") == [Path("a"), None, 10, None, "2pl", None, None, False]
    line = "a x y --top-k 9 --b .5 --form 1PL --qrels j --qrels k --since 2024/4/1 --as-typed"
    line += " --as-typed --top-k 3 --remove x --remove x"
    files, day = [Path("j"), Path("k")], datetime(2024, 4, 1)
    assert parse(line) == [Path("a"), ["x", "y"], 3, 0.5, "1pl", files, day, True]


@pytest.mark.parametrize(
    "line",
    [
        *["", "a --top-k 0", "a --top-k 1.5", "a --b 2", "a --b nan", "a --form 3pl"],
        *["a --remove x --remove y", "a --qrels -"],
    ],
)
def test_other_values_are_refused(line):
    with pytest.raises(click.UsageError):
        parse(line)
