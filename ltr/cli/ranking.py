"""`ltr rank`, `ltr search` and `ltr duplicates`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from ltr.cli import options
from ltr.cli.commands import Argument, Commands, Option
from ltr.cli.learning import named_files
from ltr.cli.options import DEFAULT_WORKSPACE, code_files, run_file
from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    from ltr.workspace import Workspace

app = Commands()

Category = Annotated[list[str] | None, Option(help="Only this category or below; repeatable.")]
Status = Annotated[list[str] | None, Option(help="Only this status; repeatable.")]
After = Annotated[str | None, Option(metavar="DATE", help="Only asked on or after this.")]
Before = Annotated[str | None, Option(metavar="DATE", help="Only asked before this.")]
Scores = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=RUN",
        reads=run_file,
        help="A run that the model was trained to use; repeatable.",
    ),
]


@app.command()
def rank(
    queries: Annotated[Path, Option(help="id<TAB>text lines, one query a line, or a LETOR file.")],
    candidates: Annotated[
        Path | None, Option(help="Reorder these: a run, or query id<TAB>question id lines.")
    ] = None,
    model: Annotated[str, Option(help="A trained model's name, or bm25.")] = "default",
    depth: Annotated[
        int | None, Option(min=1, help="Results a query: all given, or 100 retrieved.")
    ] = None,
    format: Annotated[Literal["ntcir", "trec"], Option(help="The run's format.")] = "ntcir",
    description: Annotated[str | None, Option(help="The run's first line or tag.")] = None,
    output: options.Output = None,
    retriever: Annotated[
        str | None,
        Option(reads=code_files, help="blend, bm25, bm25f, rank-bm25, or FILE.py:Class."),
    ] = None,
    use_clicks: Annotated[
        bool, Option(help="Also use the data's clicks on these queries.")
    ] = False,
    operators: Annotated[bool, Option(help='Read "phrase" and -word in the queries.')] = False,
    scores: Scores = None,
    k1: Annotated[float | None, Option(help="BM25's k1, for --model bm25.")] = None,
    b: Annotated[float | None, Option(help="BM25's b, for --model bm25.")] = None,
    category: Category = None,
    status: Status = None,
    after: After = None,
    before: Before = None,
    data: options.Data = None,
    workspace: options.WorkspaceFolder = DEFAULT_WORKSPACE,
    encoding: options.Encoding = None,
) -> None:
    """Write a run: rank the questions for each query."""
    from ltr.data.formats.letor import is_letor
    from ltr.data.formats.queries import read_candidates, read_queries
    from ltr.data.formats.runs import write_run
    from ltr.learn.feature_files import read_feature_files
    from ltr.retrieve.filters import parse_filter

    only = parse_filter(category or (), status or (), after, before)
    space = _workspace(workspace, data, encoding)
    if is_letor(queries, encoding=encoding):
        if any((candidates, retriever, use_clicks, operators, scores, only, k1, b)):
            raise InputError(
                "a feature file is its own candidates; drop the options that choose them"
            )
        run = space.rank_table(read_feature_files([queries], encoding), model=model, depth=depth)
    else:
        run = space.rank(
            read_queries(queries, encoding=encoding),
            read_candidates(candidates, encoding=encoding) if candidates else None,
            model=model,
            retriever=retriever,
            depth=depth,
            only=only,
            use_clicks=use_clicks,
            operators=operators,
            scores=named_files(scores),
            k1=k1,
            b=b,
        )
    write_run(run, output, format=format, description=description or f"ltr-{model}")


# Unknown options are passed on as words, so that -word needs no quotes.
@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def search(
    text: Annotated[list[str] | None, Argument(help='The query; "phrase" and -word work.')] = None,
    explain: Annotated[bool, Option(help="Show matched words and each group's part.")] = False,
    as_typed: Annotated[bool, Option(help="Correct nothing.")] = False,
    query_id: Annotated[
        str | None,
        Option(metavar="ID", help="Explain the list that `rank` gives this query."),
    ] = None,
    candidates: Annotated[Path | None, Option(help="With --query-id: as for `rank`.")] = None,
    scores: Scores = None,
    model: Annotated[
        str | None, Option(help="By default the default model, or bm25 before training.")
    ] = None,
    depth: Annotated[int, Option(min=1, help="How many results.")] = 10,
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
    from ltr.data.formats.queries import read_candidates
    from ltr.report.hits import notes, render
    from ltr.report.render.text import to_json
    from ltr.retrieve.filters import parse_filter
    from ltr.search.runs import explain_list

    query = " ".join(text or ()).strip()
    only = parse_filter(category or (), status or (), after, before)
    if unknown := [word for word in text or () if re.match("--[a-z]", word)]:
        raise InputError(f"there is no option {unknown[0]}; see `ltr search --help`")
    if not (query or query_id or only):
        raise InputError("the query is empty; give some words, as in `ltr search 年金 免除`")
    if (candidates or scores) and not query_id:
        raise InputError("--candidates and --scores name queries by id; give --query-id too")
    space = _workspace(workspace, data, encoding)
    searcher = space.searcher(model)
    if query_id:
        lists = read_candidates(candidates, encoding=encoding) if candidates else None
        folder = space.data if space.has_data else None
        results = explain_list(
            searcher,
            folder,
            query_id,
            query,
            lists,
            depth=depth,
            only=only,
            scores=named_files(scores),
        )
    else:
        results = searcher.search(query, depth=depth, only=only, explain=explain, as_typed=as_typed)
    for note in notes(results, only):
        log.warning("%s", note)
    if json:
        sys.stdout.write(to_json(results.summary | {"results": results.frame()}))
    else:
        sys.stdout.write(render(results))


@app.command()
def duplicates(
    model: Annotated[str | None, Option(help="Use this model's encoder.")] = None,
    output: options.Output = None,
    data: options.Data = None,
    workspace: options.WorkspaceFolder = DEFAULT_WORKSPACE,
    encoding: options.Encoding = None,
) -> None:
    """List the pairs of questions that ask the same thing, the likeliest first."""
    from ltr.data.output import write_table

    searcher = _workspace(workspace, data, encoding).searcher(model)
    if not searcher.embeddings:
        log.info("Without a model that has an encoder, only words are compared.")
    write_table(pairs := searcher.duplicates(), output)
    log.info("Likely duplicates: %s pairs.", f"{len(pairs):,}")


def _workspace(path: Path, data: Path | None, encoding: str | None) -> "Workspace":
    """Data that is indexed already keeps the encoding that it was read with."""
    from ltr.workspace import Workspace

    return Workspace(path, data, encoding=None if (path / "index").exists() else encoding)
