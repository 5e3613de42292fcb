"""`ltr rank` and `ltr search`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ltr.cli import options
from ltr.cli.options import DEFAULT_WORKSPACE
from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    from ltr.index.search import Filter
    from ltr.workspace import Workspace

app = typer.Typer()

Category = Annotated[
    list[str] | None, typer.Option(help="Only this category or below; repeatable.")
]
Status = Annotated[list[str] | None, typer.Option(help="Only this status; repeatable.")]
After = Annotated[str | None, typer.Option(metavar="DATE", help="Only asked on or after this.")]
Before = Annotated[str | None, typer.Option(metavar="DATE", help="Only asked before this.")]


@app.command()
def rank(
    queries: Annotated[
        Path, typer.Option(help="id<TAB>text lines, one query a line, or a LETOR file.")
    ],
    candidates: Annotated[
        Path | None, typer.Option(help="Reorder these: query id<TAB>question id lines.")
    ] = None,
    model: Annotated[str, typer.Option(help="A trained model's name, or bm25.")] = "default",
    depth: Annotated[
        int | None, typer.Option(min=1, help="Results a query: all given, or 100 retrieved.")
    ] = None,
    format: Annotated[Literal["ntcir", "trec"], typer.Option(help="The run's format.")] = "ntcir",
    description: Annotated[str | None, typer.Option(help="The run's first line or tag.")] = None,
    output: options.Output = None,
    retriever: Annotated[
        str | None, typer.Option(help="blend, bm25, bm25f, rank-bm25, or FILE.py:Class.")
    ] = None,
    use_clicks: Annotated[
        bool, typer.Option("--use-clicks", help="Also use the data's clicks on these queries.")
    ] = False,
    category: Category = None,
    status: Status = None,
    after: After = None,
    before: Before = None,
    data: options.Data = None,
    workspace: options.WorkspaceFolder = DEFAULT_WORKSPACE,
    encoding: options.Encoding = None,
) -> None:
    """Write a run: rank the questions for each query."""
    from ltr.data.letor import is_letor
    from ltr.data.queries import read_candidates, read_queries
    from ltr.data.runs import write_run
    from ltr.learn.feature_files import read_feature_files

    space = _workspace(workspace, data, encoding)
    if is_letor(queries, encoding=encoding):
        if any((candidates, retriever, use_clicks, category, status, after, before)):
            raise InputError(
                "a feature file is its own candidates; drop the options that choose them"
            )
        run = space.rank_table(read_feature_files([queries], encoding), model=model, depth=depth)
    else:
        run = space.rank(
            read_queries(queries, encoding=encoding),
            read_candidates(candidates, encoding=encoding) if candidates else None,
            model=model,
            depth=depth,
            only=_filter(category, status, after, before),
            retriever=retriever,
            use_clicks=use_clicks,
        )
    write_run(run, output, format=format, description=description or f"ltr-{model}")


@app.command()
def search(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="The query.")],
    explain: Annotated[
        bool, typer.Option("--explain", help="Show matched words and each group's part.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="By default the default model, or bm25 before training.")
    ] = None,
    depth: Annotated[int, typer.Option(min=1, help="How many results.")] = 10,
    category: Category = None,
    status: Status = None,
    after: After = None,
    before: Before = None,
    json: options.Json = False,
    data: options.Data = None,
    workspace: options.WorkspaceFolder = DEFAULT_WORKSPACE,
    encoding: options.Encoding = None,
) -> None:
    """Search for one query, and show the results."""
    from ltr.report.hits import render
    from ltr.report.text import to_json
    from ltr.retrieve.filters import why_nothing_passes

    only = _filter(category, status, after, before)
    searcher = _workspace(workspace, data, encoding).searcher(model)
    results = searcher.search(" ".join(text), depth=depth, only=only, explain=explain)
    if not results:
        cause = only and why_nothing_passes(searcher.index, only)
        advice = "other words or a wider filter" if only else "other words (particles are ignored)"
        log.warning("%s", cause or f"No question matches; try {advice}.")
    about = {name: getattr(results, name) for name in ("match", "corrected", "missing_words")}
    sys.stdout.write(to_json(about | {"results": results.frame()}) if json else render(results))


def _workspace(path: Path, data: Path | None, encoding: str | None) -> "Workspace":
    """Data that is indexed already keeps the encoding that it was read with."""
    from ltr.workspace import Workspace

    return Workspace(path, data, encoding=None if (path / "index").exists() else encoding)


def _filter(
    category: list[str] | None, status: list[str] | None, after: str | None, before: str | None
) -> "Filter | None":
    from ltr.retrieve.filters import parse_filter

    return parse_filter(category or (), status or (), after, before)
