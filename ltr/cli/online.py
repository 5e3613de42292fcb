"""`ltr multileave` and `ltr simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ltr.cli.options import Encoding, Json, Output, Report, Seed
from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    from ltr.clicks.users import User

app = typer.Typer()

Qrels = Annotated[Path | None, typer.Option(help="The judgments that simulated users follow.")]
UserName = Annotated[
    str,
    typer.Option(
        help="perfect, navigational, informational, openliveq, position, random, or fitted."
    ),
]
Bias = Annotated[
    str | None,
    typer.Option(help="How attention falls with rank: power, exponential or logarithmic."),
]
BiasStrength = Annotated[
    float | None, typer.Option(help="The power to which that fall is raised: 0 is no bias.")
]
FitTo = Annotated[Path | None, typer.Option(help="The click log that `--user fitted` imitates.")]
Attraction = Annotated[
    Path | None,
    typer.Option(help="A click log: users like what its users liked, not what was judged."),
]
Group = Annotated[
    str | None, typer.Option(help="Only these users of --attraction: male, female, age_20, ...")
]
Frequencies = Annotated[
    Path | None, typer.Option(help="Lines of query id and count; by default all are equal.")
]

_FOR_A_LOG = {"log_file", "estimate", "json", "output", "report"}


@app.command()
def multileave(
    context: typer.Context,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN...", help="NTCIR or TREC runs, or folders of them."),
    ] = None,
    qrels: Qrels = None,
    log_file: Annotated[
        Path | None, typer.Option("--log", help="Report on this log of `ltr serve` instead.")
    ] = None,
    method: Annotated[
        str, typer.Option(help="ppm, team-draft, probabilistic, sample-only or optimized.")
    ] = "ppm",
    user: UserName = "navigational",
    impressions: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="Over both phases; by default 100,000.")
    ] = None,
    top_k: Annotated[
        int | None, typer.Option(help="Spend a second phase on this many of the best runs.")
    ] = None,
    preset: Annotated[
        Literal["openliveq2"] | None,
        typer.Option(help="164,478 impressions to find the top 30, then 148,976 among them."),
    ] = None,
    length: Annotated[int, typer.Option(help="Results on a page.")] = 10,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Say how many impressions would separate the runs.")
    ] = False,
    bias: Bias = None,
    bias_strength: BiasStrength = None,
    fit_to: FitTo = None,
    attraction: Attraction = None,
    group: Group = None,
    frequencies: Frequencies = None,
    metrics: Annotated[
        str, typer.Option(help="The offline metrics to compare with, as in `ltr eval`.")
    ] = "ndcg@10,err@10,q",
    seed: Seed = 0,
    json: Json = False,
    output: Output = None,
    report: Report = None,
    encoding: Encoding = None,
) -> None:
    """Compare runs by multileaving, with simulated users or from the log of a live site."""
    from dataclasses import replace

    from ltr.data.qrels import read_qrels
    from ltr.offline.files import read_runs, run_files
    from ltr.online import experiment as online
    from ltr.online.traffic import read_frequencies
    from ltr.report.online_text import render_experiment, render_plan
    from ltr.report.text import to_json

    if log_file:
        _refuse_simulation_options(context)
        _write(_report_log(log_file, report, as_json=json, estimate=estimate), output)
        return
    if not runs:
        raise InputError("nothing to compare; give runs and --qrels FILE, or --log FILE")
    design = online.OPENLIVEQ2 if preset else online.Design()
    top_k = design.top_k if top_k is None else top_k
    design = replace(
        design,
        impressions=impressions or design.impressions,
        top_k=top_k,
        method=method,
        length=length,
    )
    names = run_files(runs, besides=[qrels, fit_to, attraction, frequencies])
    judgments = read_qrels(qrels, encoding=encoding) if qrels else None
    experiment = online.multileave(
        read_runs(names, encoding=encoding),
        judgments,
        _user(context),
        design,
        frequencies=read_frequencies(frequencies, encoding=encoding) if frequencies else None,
        metrics=metrics,
        seed=seed,
    )
    if report:
        from ltr.offline.compare import compare
        from ltr.report.online import write_online_report

        offline = None
        if judgments is not None:
            offline = compare(read_runs(names, encoding=encoding), judgments, metrics)
        write_online_report(report, experiment, offline)
        log.info("Wrote %s", report)
    render = render_plan if estimate else render_experiment
    _write(to_json(experiment.to_dict()) if json else render(experiment), output)


@app.command()
def simulate(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="The NTCIR or TREC run that users are shown.")],
    qrels: Qrels = None,
    user: UserName = "position",
    impressions: Annotated[
        int | None, typer.Option(min=1, help="In all; by default 100 for each query.")
    ] = None,
    depth: Annotated[int, typer.Option(min=1, help="Results on a page.")] = 10,
    shuffle: Annotated[
        float,
        typer.Option(help="The share of pages in random order, from which bias can be measured."),
    ] = 0.0,
    format: Annotated[
        Literal["clicks", "clickthrough"],
        typer.Option(help="A row for each result shown, or OpenLiveQ's rates."),
    ] = "clicks",
    bias: Bias = None,
    bias_strength: BiasStrength = None,
    fit_to: FitTo = None,
    attraction: Attraction = None,
    group: Group = None,
    frequencies: Frequencies = None,
    seed: Seed = 0,
    output: Output = None,
    encoding: Encoding = None,
) -> None:
    """Write the clicks of simulated users on a run, as a log that `ltr train` reads."""
    from ltr.clicks.rates import to_clickthrough
    from ltr.data.clicklogs import write_clicks, write_clickthrough
    from ltr.data.qrels import read_qrels
    from ltr.data.runs import read_run
    from ltr.online.simulated_log import simulate_clicks
    from ltr.online.traffic import read_frequencies

    visitor = _user(context)
    clicks = simulate_clicks(
        read_run(run, encoding=encoding),
        read_qrels(qrels, encoding=encoding) if qrels else None,
        visitor,
        impressions=impressions,
        depth=depth,
        shuffle=shuffle,
        frequencies=read_frequencies(frequencies, encoding=encoding) if frequencies else None,
        seed=seed,
    )
    if format == "clicks":
        write_clicks(clicks, output)
    else:
        write_clickthrough(to_clickthrough(clicks), output)
    pages, clicked = (clicks["rank"] == 1).sum(), clicks["clicked"].sum()
    log.info("%s", f"Simulated {pages:,} impressions and {clicked:,} clicks; user: {visitor}.")


def _user(context: typer.Context) -> "User":
    """The user that the options common to both commands describe."""
    from ltr.clicks.users import User
    from ltr.data.clicklogs import read_click_file

    options = context.params
    fitted_to, attraction = (
        read_click_file(Path(path), encoding=options["encoding"]) if path else None
        for path in (options["fit_to"], options["attraction"])
    )
    return User(
        options["user"],
        options["bias"],
        options["bias_strength"],
        fitted_to,
        attraction,
        options["group"],
    )


def _refuse_simulation_options(context: typer.Context) -> None:
    for option in context.command.params:
        given = context.params[str(option.name)]
        if option.name not in _FOR_A_LOG and given not in (option.default, (), [], None):
            what = "runs" if option.name == "runs" else option.opts[0]
            raise InputError(f"--log reports what real visitors did; leave out {what}")


def _report_log(path: Path, report: Path | None, *, as_json: bool, estimate: bool) -> str:
    from ltr.online.live_results import analyse_live_log
    from ltr.report.online_text import render_live, render_plan
    from ltr.report.text import to_json

    results = analyse_live_log(path)
    if report:
        from ltr.report.online import write_live_report

        write_live_report(report, results)
        log.info("Wrote %s", report)
    if as_json:
        return to_json(results.to_dict())
    if estimate and results.experiments:
        return render_plan(results.experiments[0])
    return render_live(results)


def _write(text: str, output: Path | None) -> None:
    from ltr.data.output import open_output

    with open_output(output) as file:
        file.write(text)
