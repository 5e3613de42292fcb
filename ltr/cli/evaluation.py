"""`ltr eval`, `ltr validate` and `ltr fuse`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ltr.cli.options import Encoding, Json, Output, Report, Seed
from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    from ltr.offline.fusion_weights import FittedWeights

app = typer.Typer()

Runs = Annotated[
    list[str], typer.Argument(metavar="RUN...", help="NTCIR or TREC runs, or folders of them.")
]
Gains = Annotated[
    str, typer.Option(help="linear, exponential, or the gains of grades 1, 2, ...: 1,3,7.")
]


@app.command("eval")
def evaluate(
    runs: Runs,
    qrels: Annotated[Path, typer.Option(help="The judgments.")],
    metrics: Annotated[
        str,
        typer.Option(
            help="Of ndcg, ndcg_original, dcg, dcg_original, err, nerr, q, map, mrr, precision "
            "and recall, each with an optional @cutoff. The first orders the runs."
        ),
    ] = "ndcg@10,err@10,q",
    gains: Gains = "linear",
    condensed: Annotated[
        bool, typer.Option("--condensed", help="First remove unjudged questions from the runs.")
    ] = False,
    queries: Annotated[
        Path | None, typer.Option(help="Count only the queries or query ids in this file.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="The run to compare with; by default the first.")
    ] = None,
    alpha: Annotated[float, typer.Option(help="The significance level.")] = 0.05,
    trials: Annotated[
        int, typer.Option(min=1, max=1_000_000, help="Shuffles for Tukey's test.")
    ] = 5000,
    seed: Seed = 0,
    format: Annotated[
        Literal["table", "tsv", "markdown", "latex", "json"], typer.Option(help="How to write it.")
    ] = "table",
    table: Annotated[
        Literal["means", "intervals", "baseline", "pairs", "queries"] | None,
        typer.Option(help="Write this table, for every metric, instead of the summary."),
    ] = None,
    json: Json = False,
    output: Output = None,
    report: Report = None,
    encoding: Encoding = None,
) -> None:
    """Score runs against judgments: which is best, and how sure that is."""
    from ltr.data.output import open_output
    from ltr.offline import files
    from ltr.offline.compare import compare
    from ltr.offline.pairs import Significance
    from ltr.report.offline_text import render_comparison

    if json and format not in ("table", "json"):
        raise InputError(f"--json and --format {format} disagree; give one of them")
    names, baseline = files.with_baseline(files.run_files(runs, besides=[qrels, queries]), baseline)
    comparison = compare(
        files.read_runs(names, encoding=encoding),
        files.read_judgments(qrels, queries, encoding=encoding),
        metrics,
        gains=gains,
        condensed=condensed,
        baseline=baseline,
        significance=Significance(alpha, trials, seed),
    )
    if report:
        from ltr.report.offline import write_offline_report

        write_offline_report(report, comparison)
        log.info("Wrote %s", report)
    with open_output(output) as file:
        file.write(render_comparison(comparison, "json" if json else format, table))


@app.command()
def validate(
    run: Annotated[Path, typer.Argument(help="An NTCIR run.")],
    candidates: Annotated[Path, typer.Option(help="The pairs that it must reorder.")],
    encoding: Encoding = None,
) -> None:
    """Check that a run is fit to submit. Exits 1, listing the problems, if it is not."""
    from ltr.data.queries import read_candidates
    from ltr.data.runs import validate_run
    from ltr.report.text import printable

    pairs = read_candidates(candidates, encoding=encoding)
    if problems := validate_run(run, pairs, encoding=encoding):
        print(f"{run} is not fit to submit:", *map(printable, problems), sep="\n- ")
        raise typer.Exit(1)
    queries = pairs["query_id"].nunique()
    print(f"{run} is fit to submit (pairs: {len(pairs):,}; queries: {queries:,}).")


@app.command()
def fuse(
    runs: Runs,
    method: Annotated[
        str | None,
        typer.Option(
            help="By rank: rrf (the default), isr, bordafuse. By score: wsum (the default with "
            "--weights or --qrels), sum, mnz, max, med."
        ),
    ] = None,
    norm: Annotated[
        str, typer.Option(help="How scores are scaled first: min-max, zmuv, sum or rank.")
    ] = "min-max",
    weights: Annotated[str | None, typer.Option(help="One for each run: 0.7,0.3.")] = None,
    qrels: Annotated[Path | None, typer.Option(help="Fit the weights to these judgments.")] = None,
    metric: Annotated[str, typer.Option(help="What the fit maximises.")] = "ndcg@10",
    gains: Gains = "linear",
    seed: Seed = 0,
    depth: Annotated[
        int | None, typer.Option(min=1, help="Keep this many questions a query; by default all.")
    ] = None,
    format: Annotated[Literal["ntcir", "trec"], typer.Option(help="The run's format.")] = "ntcir",
    description: Annotated[str | None, typer.Option(help="The run's first line or tag.")] = None,
    output: Output = None,
    encoding: Encoding = None,
) -> None:
    """Combine runs into one, with given or fitted weights if wanted."""
    from ltr.data.qrels import read_qrels
    from ltr.data.runs import write_run
    from ltr.offline import fusion
    from ltr.offline.files import read_runs, run_files
    from ltr.offline.fusion_weights import fit_weights

    if qrels and (weights or method not in (None, "wsum")):
        raise InputError("--qrels fits the weights of wsum; leave out --weights and --method")
    shares = None if weights is None else _numbers(weights)
    names = run_files(runs, besides=[qrels])
    frames = [run for _, run in read_runs(names, encoding=encoding)]
    if qrels:
        judgments = read_qrels(qrels, encoding=encoding)
        fit = fit_weights(frames, judgments, metric, norm=norm, gains=gains, seed=seed)
        _tell_fit(fit, names, metric)
        shares = [*fit.weights]
    fused = fusion.fuse(frames, method, weights=shares, norm=norm)
    kept = fused if depth is None else fused[fused["rank"] <= depth]
    write_run(kept, output, format=format, description=description or fused.attrs["description"])


def _numbers(weights: str) -> list[float]:
    try:
        return [float(weight) for weight in weights.split(",")]
    except ValueError:
        raise InputError(f"--weights {weights}: give numbers and commas, as in 0.7,0.3") from None


def _tell_fit(fit: "FittedWeights", names: list[str], metric: str) -> None:
    import pandas as pd

    from ltr.offline.fusion_weights import FOLDS
    from ltr.report.text import render

    table = pd.DataFrame({"run": names, metric: fit.run_scores, "weight": fit.weights})
    log.info("%s", render(table, "table"))
    log.info(
        f"Fused {metric} on {fit.query_count:,} queries: {fit.held_out_score:.4f} cross-validated "
        f"in {FOLDS} folds. Report that: the {fit.fitted_score:.4f} of the run written here is "
        "optimistic, because its weights were fitted on the same queries."
    )
    log.info("For other queries: --weights %s", ",".join(map(str, fit.weights)))
