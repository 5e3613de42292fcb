"""Options that several commands share. Commands import the rest of ltr only when they run."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_WORKSPACE = Path(".ltr")

Data = Annotated[
    Path | None, typer.Option(help="The data folder: the one last used here, or else ./data.")
]
WorkspaceFolder = Annotated[Path, typer.Option(help="Where the index and models are kept.")]
Encoding = Annotated[
    str | None, typer.Option(help="The input files' encoding if not UTF-8: cp932, utf-16.")
]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write here instead of standard output.")
]
Report = Annotated[Path | None, typer.Option(help="Also write a self-contained HTML report.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")
]
