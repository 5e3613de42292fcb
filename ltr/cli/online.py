"""`ltr multileave` and `ltr simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import click

from ltr.cli.commands import Argument, Commands, Option
from ltr.cli.evaluation import RUNS
from ltr.cli.options import Encoding, Figures, Json, Latex, Output, Report, Seed
from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    from ltr.clicks.users import User

app = Commands()

Qrels = Annotated[Path | None, Option(help="The judgments that simulated users follow.")]
UserName = Annotated[
    str,
    Option(help="perfect, navigational, informational, openliveq, position, random, or fitted."),
]
Bias = Annotated[
    str | None,
    Option(help="How attention falls with rank: power, exponential or logarithmic."),
]
BiasStrength = Annotated[
    float | None, Option(help="The power to which that fall is raised: 0 is no bias.")
]
FitTo = Annotated[Path | None, Option(help="The click log that `--user fitted` imitates.")]
Attraction = Annotated[
    Path | None,
    Option(help="A click log: users like what its users liked, not what was judged."),
]
Group = Annotated[
    str | None, Option(help="Only these users of --attraction: male, female, age_20, ...")
]
Frequencies = Annotated[
    Path | None, Option(help="Lines of query id and count; by default all are equal.")
]

_FOR_A_LOG = {"log_file", "baseline", "estimate", "json", "output", "report", "latex", "figures"}


@app.command()
def multileave(
    context: click.Context,
    runs: Annotated[list[str] | None, RUNS] = None,
    qrels: Qrels = None,
    log_file: Annotated[
        Path | None, Option("--log", help="Report on this log of `ltr serve` instead.")
    ] = None,
    method: Annotated[
        str, Option(help="ppm, team-draft, probabilistic, sample-only or optimized.")
    ] = "ppm",
    user: UserName = "navigational",
    impressions: Annotated[
        int | None, Option(min=1, max=10**9, help="In all; by default 100,000.")
    ] = None,
    top_k: Annotated[
        int | None, Option(help="Spend a second phase on this many of the best runs.")
    ] = None,
    preset: Annotated[
        Literal["openliveq2"] | None,
        Option(help="164,478 impressions to find the top 30, then 148,976 among them."),
    ] = None,
    adaptive: Annotated[
        bool, Option(help="Drop beaten runs, and stop when the winner is clear.")
    ] = False,
    baseline: Annotated[
        str | None, Option(help="The run, or the model in use, to compare the others with.")
    ] = None,
    length: Annotated[int, Option(help="Results on a page.")] = 10,
    estimate: Annotated[
        bool, Option(help="Say how many impressions would separate the runs.")
    ] = False,
    bias: Bias = None,
    bias_strength: BiasStrength = None,
    fit_to: FitTo = None,
    attraction: Attraction = None,
    group: Group = None,
    frequencies: Frequencies = None,
    metrics: Annotated[
        str, Option(help="The offline metrics to compare with, as in `ltr eval`.")
    ] = "ndcg@10,err@10,q",
    seed: Seed = 0,
    json: Json = False,
    output: Output = None,
    report: Report = None,
    latex: Latex = None,
    figures: Figures = None,
    encoding: Encoding = None,
) -> None:
    """Compare runs by multileaving, with simulated users or from the log of a live site."""
    from ltr.data.formats.qrels import read_qrels
    from ltr.offline.files import read_runs, run_files, with_baseline
    from ltr.online import experiment as online
    from ltr.online.log.live_results import analyse_live_log
    from ltr.online.simulation.traffic import read_frequencies
    from ltr.report import online as reports
    from ltr.report.render.text import format_for, to_json, write_frame, write_text

    form = format_for(output, "json" if json else None)
    if log_file:
        _refuse_simulation_options(context)
        results = analyse_live_log(log_file, baseline=baseline)
        experiment = next(iter(results.experiments), None)
        content, summary = results.to_dict(), reports.render_live(results)
        if report or figures:
            reports.live_report(results, log_file).write(report, figures)
    else:
        if not runs:
            raise InputError("nothing to compare; give runs and --qrels FILE, or --log FILE")
        if adaptive and estimate:
            raise InputError("--estimate plans one phase of fixed length; leave out --adaptive")
        usual = online.OPENLIVEQ2 if preset else online.Design()
        top_k = usual.top_k if top_k is None and not adaptive else top_k
        design = online.Design(impressions or usual.impressions, top_k, method, length, adaptive)
        names = run_files(runs, besides=[qrels, fit_to, attraction, frequencies])
        names, baseline = with_baseline(names, baseline)
        experiment = online.multileave(
            read_runs(names, encoding=encoding),
            read_qrels(qrels, encoding=encoding) if qrels else None,
            _user(context),
            design,
            frequencies=read_frequencies(frequencies, encoding=encoding) if frequencies else None,
            metrics=metrics,
            baseline=baseline,
            seed=seed,
        )
        content, summary = experiment.to_dict(), reports.render_experiment(experiment)
        if report or figures:
            files = {"Judgments": qrels, "Click rates": attraction, "Frequencies": frequencies}
            data = {name: str(path) for name, path in files.items() if path}
            reports.online_report(experiment, data).write(report, figures)
    if experiment is None and (latex or form == "tsv"):
        raise InputError(f"{log_file}: no search here mixed several models, so there is no table")
    if experiment and latex:
        reports.write_online_latex(latex, experiment)
    if experiment and form == "tsv":
        write_frame(experiment.table.reset_index(), output, form)
    elif form == "json":
        write_text(to_json(content), output)
    else:
        write_text(reports.render_plan(experiment) if estimate and experiment else summary, output)


@app.command()
def simulate(
    context: click.Context,
    run: Annotated[Path, Argument(help="The run that users are shown.")],
    qrels: Qrels = None,
    user: UserName = "position",
    impressions: Annotated[
        int | None, Option(min=1, help="In all; by default 100 for each query.")
    ] = None,
    depth: Annotated[int, Option(min=1, help="Results on a page.")] = 10,
    shuffle: Annotated[
        float,
        Option(help="The share of pages in random order, from which bias can be measured."),
    ] = 0.0,
    format: Annotated[
        Literal["clicks", "clickthrough"],
        Option(help="A row for each result shown, or OpenLiveQ's rates."),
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
    from ltr.data.formats.clicklogs import write_clicks, write_clickthrough
    from ltr.data.formats.qrels import read_qrels
    from ltr.data.formats.runs import read_run
    from ltr.online.simulation.traffic import read_frequencies, simulate_clicks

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


def _user(context: click.Context) -> "User":
    """The user that the options common to both commands describe."""
    from ltr.clicks.users import User
    from ltr.data.formats.clicklogs import read_click_file

    options = context.params
    fitted_to, attraction = (
        read_click_file(Path(path), encoding=options["encoding"]) if path else None
        for path in (options["fit_to"], options["attraction"])
    )
    bias = options["bias"], options["bias_strength"]
    return User(options["user"], *bias, fitted_to, attraction, options["group"])


def _refuse_simulation_options(context: click.Context) -> None:
    for option in context.command.params:
        given = context.params[str(option.name)]
        is_default = option.default in (given, [given]) or given in ((), [], None)
        if option.name not in _FOR_A_LOG and not is_default:
            what = "runs" if option.name == "runs" else option.opts[0]
            raise InputError(f"--log reports what real visitors did; leave out {what}")
