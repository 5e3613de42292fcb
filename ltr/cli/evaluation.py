"""`ltr eval`, `ltr pool`, `ltr validate` and `ltr fuse`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from ltr.cli import options
from ltr.cli.commands import Argument, Commands, Option
from ltr.cli.options import run_file
from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    from ltr.offline.pooling import Texts

app = Commands()

RUNS = Argument(reads=run_file, help="NTCIR, TREC or ranx runs: FILE, NAME=FILE, or a folder.")
Runs = Annotated[list[str], RUNS]
Gains = Annotated[str, Option(help="linear, exponential, or the gains of grades 1, 2, ...: 1,3,7.")]
TextSource = Annotated[
    Path | None,
    Option(help="Where to find the questions' text: by default ./.ltr, if it exists."),
]
_LEAST_SHARE_HELD = 0.95
_QRELS = "The judgments. Repeat it to add a table that `ltr pool` wrote and you filled in."


@app.command("eval")
def evaluate(
    runs: Runs,
    qrels: Annotated[list[Path], Option(help=_QRELS)],
    metrics: Annotated[
        str,
        Option(
            help="Of ndcg, ndcg_original, dcg, dcg_original, err, nerr, q, map, mrr, precision, "
            "recall, success, bpref and rbp, each with an optional @cutoff. "
            "The first orders the runs."
        ),
    ] = "ndcg@10,err@10,q",
    gains: Gains = "linear",
    condensed: Annotated[
        bool, Option(help="First remove unjudged questions from the runs.")
    ] = False,
    queries: Annotated[
        Path | None,
        Option(help="Count only these queries or ids; the report shows their text."),
    ] = None,
    baseline: Annotated[
        str | None, Option(help="The run to compare with; by default the first.")
    ] = None,
    alpha: Annotated[float, Option(help="The significance level.")] = 0.05,
    trials: Annotated[int, Option(min=1, max=1_000_000, help="Shuffles for Tukey's test.")] = 5000,
    seed: options.Seed = 0,
    format: Annotated[
        Literal["table", "tsv", "markdown", "latex", "json"] | None,
        Option(help="By default, what the name of --output says, or else table."),
    ] = None,
    table: Annotated[
        Literal["means", "intervals", "baseline", "pairs", "queries"] | None,
        Option(help="Write this table, for every metric, instead of the summary."),
    ] = None,
    json: options.Json = False,
    output: options.Output = None,
    report: options.Report = None,
    latex: options.Latex = None,
    figures: options.Figures = None,
    workspace: TextSource = None,
    data: options.Data = None,
    encoding: options.Encoding = None,
) -> None:
    """Score runs against judgments: which is best, and how sure that is."""
    from ltr.offline import files
    from ltr.offline.compare import compare
    from ltr.offline.significance import Significance
    from ltr.parallel import read_ahead
    from ltr.report.offline import offline_report, paper_table, write_comparison
    from ltr.report.render.latex import write_latex
    from ltr.report.render.text import format_for

    if json and format not in (None, "table", "json"):
        raise InputError(f"--json and --format {format} disagree; give one of them")
    form = format_for(output, "json" if json else format)
    names = files.run_files(runs, besides=[*qrels, queries])
    names, baseline = files.with_baseline(names, baseline)
    judgments, sources = files.read_judgments(qrels, encoding=encoding), ", ".join(map(str, qrels))
    if output and files.is_run_of(output, judgments["query_id"], encoding=encoding):
        raise InputError(f"{output}: that file is a run; name another file after --output")
    judgments, query_texts = files.of_queries(judgments, queries, f"judged in {sources}", encoding)
    comparison = compare(
        read_ahead(files.read_runs(names, encoding=encoding)),
        judgments,
        metrics,
        gains=gains,
        condensed=condensed,
        baseline=baseline,
        significance=Significance(alpha, trials, seed),
    )
    if report or figures:
        shown = {id for run in comparison.runs.values() for id in run.top_ten["question_id"]}
        texts, origin = _texts(workspace, data, query_texts, shown) if report else (None, "")
        inputs = {"Judgments": sources, "Queries": queries, "Text": origin}
        named = {kind: str(source) for kind, source in inputs.items() if source}
        offline_report(comparison, named, texts).write(report, figures)
    if latex:
        write_latex(latex, *paper_table(comparison))
    write_comparison(comparison, output, form, table)


@app.command()
def pool(
    runs: Runs,
    qrels: Annotated[list[Path] | None, Option(help=_QRELS)] = None,
    depth: Annotated[int, Option(min=1, help="Take this many from the top of each run.")] = 10,
    queries: Annotated[
        Path | None, Option(help="Pool only these queries or ids, and show their text.")
    ] = None,
    keep_judged: Annotated[
        bool, Option(help="Add the judgments, so the table can replace them.")
    ] = False,
    output: options.Output = None,
    workspace: TextSource = None,
    data: options.Data = None,
    encoding: options.Encoding = None,
) -> None:
    """List the runs' unjudged pairs with their text. Fill in the grades, and use it as --qrels."""
    from ltr.data.output import write_table
    from ltr.offline import files, pooling
    from ltr.parallel import read_ahead

    if output and output.is_file() and output.stat().st_size and not files.is_unused_pool(output):
        raise InputError(f"{output}: that file may hold your work, such as grades; name another")
    names = files.run_files(runs, besides=[*(qrels or []), queries, output])
    judgments = files.read_judgments(qrels, encoding=encoding) if qrels else None
    pairs = pooling.top_pairs(read_ahead(files.read_runs(names, encoding=encoding)), depth)
    pairs, query_texts = files.of_queries(pairs, queries, "in any run", encoding)
    texts, origin = _texts(workspace, data, query_texts, set(pairs["question_id"]))
    if origin:
        log.info("Text: %s.", origin)
    write_table(pooling.table_to_judge(pairs, judgments, texts, keep_judged), output)


@app.command()
def validate(
    run: Annotated[Path, Argument(help="An NTCIR run.")],
    candidates: Annotated[Path, Option(help="The pairs that it must reorder.")],
    encoding: options.Encoding = None,
) -> None:
    """Check that a run is fit to submit. Exits 1, listing the problems, if it is not."""
    from ltr.data.formats.queries import read_candidates
    from ltr.data.formats.runs import validate_run
    from ltr.report.render.text import printable

    pairs = read_candidates(candidates, encoding=encoding)
    if problems := validate_run(run, pairs, encoding=encoding):
        print(f"{run} is not fit to submit:", *map(printable, problems), sep="\n- ")
        sys.exit(1)
    queries = pairs["query_id"].nunique()
    print(f"{run} is fit to submit (pairs: {len(pairs):,}; queries: {queries:,}).")


@app.command()
def fuse(
    runs: Runs,
    method: Annotated[
        str | None,
        Option(
            help="By rank: rrf (the default), isr, bordafuse. By score: wsum (the default with "
            "--weights or --qrels), sum, mnz, max, med."
        ),
    ] = None,
    norm: Annotated[
        str, Option(help="How scores are scaled first: min-max, zmuv, sum or rank.")
    ] = "min-max",
    weights: Annotated[str | None, Option(help="One for each run: 0.7,0.3.")] = None,
    qrels: Annotated[Path | None, Option(help="Fit the weights to these judgments.")] = None,
    metric: Annotated[str, Option(help="What the fit maximises.")] = "ndcg@10",
    gains: Gains = "linear",
    seed: options.Seed = 0,
    depth: Annotated[
        int | None, Option(min=1, help="Keep this many questions a query; by default all.")
    ] = None,
    format: Annotated[
        Literal["ntcir", "trec", "json"] | None,
        Option(help="By default ntcir, or ranx's json for a .json file."),
    ] = None,
    description: Annotated[str | None, Option(help="The run's first line or tag.")] = None,
    output: options.Output = None,
    encoding: options.Encoding = None,
) -> None:
    """Combine runs into one, with given or fitted weights if wanted."""
    from ltr.data.formats.qrels import read_qrels
    from ltr.data.formats.runs import write_run
    from ltr.offline import fusion
    from ltr.offline.files import read_runs, run_files
    from ltr.offline.fusion_weights import FOLDS, fit_weights

    if qrels and (weights or method not in (None, "wsum")):
        raise InputError("--qrels fits the weights of wsum; leave out --weights and --method")
    shares = None if weights is None else _numbers(weights)
    names = run_files(runs, besides=[qrels])
    frames = dict(read_runs(names, encoding=encoding))
    if qrels:
        judgments = read_qrels(qrels, encoding=encoding)
        fit = fit_weights(frames, judgments, metric, norm=norm, gains=gains, seed=seed)
        for name, score, weight in zip(names, fit.run_scores, fit.weights, strict=True):
            log.info("%s: %s %.4f, weight %d", name, metric, score, weight)
        log.info(
            f"Fused {metric} on {fit.query_count:,} queries: {fit.held_out_score:.4f} "
            f"cross-validated in {FOLDS} folds. Report that: the {fit.fitted_score:.4f} of the run "
            "written here is optimistic, because its weights were fitted on the same queries."
        )
        log.info("For other queries: --weights %s", ",".join(map(str, fit.weights)))
        shares = [*fit.weights]
    fused = fusion.fuse(frames, method, weights=shares, norm=norm)
    kept = fused if depth is None else fused[fused["rank"] <= depth]
    write_run(kept, output, format=format, description=description or fused.attrs["description"])


def _texts(
    workspace: Path | None, data: Path | None, queries: dict[str, str], question_ids: set[str]
) -> "tuple[Texts, str]":
    """The texts of queries and questions as far as they are known, and where they came from."""
    from ltr.offline.pooling import Texts

    if not (workspace or data or options.DEFAULT_WORKSPACE.exists()):
        return Texts(queries), ""
    if workspace and not (data or workspace.is_dir()):
        raise InputError(f"{workspace}: there is no such workspace; check the name, or add --data")
    from ltr.workspace import Workspace

    try:
        space = Workspace(workspace or options.DEFAULT_WORKSPACE, data)
        index = space.current_index()
        own = space.data.queries() if space.has_data else None
        is_held = index.docs_of(list(question_ids)) >= 0
        # Numbers as ids agree by chance, so a workspace that was not named must hold nearly all.
        if is_held.mean() <= (0 if workspace or data else _LEAST_SHARE_HELD):
            raise InputError(
                f"{space.path}: it holds {is_held.sum():,} of these {len(is_held):,} questions; "
                "name their workspace with --workspace"
            )
        source = f"questions from {space.path}"
        if not queries and own is not None:
            queries = dict(zip(own["query_id"], own["text"], strict=True))
            source += f", queries from {space.data.path} (--queries names others)"
    except InputError as error:
        if workspace or data:
            raise
        # The user named no workspace, so a default one that cannot be used is not an error.
        log.warning("Questions are shown without their text. %s", error)
        return Texts(queries), ""
    return Texts(queries, index), source


def _numbers(weights: str) -> list[float]:
    try:
        return [float(weight) for weight in weights.split(",")]
    except ValueError:
        raise InputError(f"--weights {weights}: give numbers and commas, as in 0.7,0.3") from None
