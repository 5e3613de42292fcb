"""`ltr ratings`, `ltr irt` and `ltr hardness`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from ltr.cli import options
from ltr.cli.commands import Argument, Commands, Option
from ltr.errors import InputError
from ltr.progress import log

app = Commands()

IrtModel = Annotated[
    Literal["1pl", "2pl", "3pl"],
    Option(help="One common slope; a slope an item; also guessing."),
]


@contextmanager
def _errors_naming(path: Path | None) -> Iterator[None]:
    """Put the file's name before the message of any `InputError` that is raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}" if path else str(error)) from error


@app.command()
def ratings(
    output: Annotated[
        Path | None, options.output("The folder for users.tsv and questions.tsv.")
    ] = None,
    report: options.Report = None,
    figures: options.Figures = None,
    mu: Annotated[float, Option(help="A new player's mean skill.")] = 25.0,
    sigma: Annotated[float | None, Option(help="Its uncertainty. [default: 25/3]")] = None,
    beta: Annotated[float | None, Option(help="Luck in a game. [default: sigma/2]")] = None,
    tau: Annotated[float, Option(help="The drift of skill before each game.")] = 0.0,
    draw_probability: Annotated[float, Option(help="Sets the winning margin.")] = 0.0,
    vote_threshold: Annotated[
        float | None,
        Option(help="IRT: an answer voted above this is right. [default: the top tenth]"),
    ] = None,
    half_life: Annotated[
        float, Option(help="IRT: an answer's weight halves over this share of the threads.")
    ] = 0.25,
    data: options.Data = None,
    workspace: options.WorkspaceFolder = options.DEFAULT_WORKSPACE,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    sheets: options.Sheets = None,
) -> None:
    """Rate question difficulty and user skill, by TrueSkill and IRT."""
    from ltr.ratings.community import RatingSettings
    from ltr.ratings.trueskill import TrueSkillSettings
    from ltr.report.render.text import print_table, render_paragraph
    from ltr.studies.site_ratings import rate_site
    from ltr.workspace import Workspace

    sigma = TrueSkillSettings.sigma if sigma is None else sigma
    skill = TrueSkillSettings(mu, sigma, sigma / 2 if beta is None else beta, tau, draw_probability)
    settings = RatingSettings(skill, vote_threshold, half_life)
    if output and output.exists() and not output.is_dir():
        raise InputError(f"{output}: this is a file; give --output a folder")
    mapping = options.column_mapping(columns)
    place = Workspace(
        workspace, data, encoding=encoding, columns=mapping, sheets=options.names(sheets)
    )
    if output and output.resolve() == place.data.path.resolve():
        raise InputError(f"{output}: the tables would be taken for your data; name another folder")
    rated = rate_site(place.current_index(), place.data, settings)
    print(render_paragraph(rated.meaning, "table"))
    print_table(rated.summary)
    if len(check := rated.reputation_check()):
        print()
        print_table(check, title="Correlation with reputation, and its regression on each score")
    if output:
        rated.write(output)
        log.info("Wrote users.tsv and questions.tsv in %s", output)
    else:
        log.info("Add --output DIR to write the tables.")
    if report or figures:
        from ltr.report.ratings import ratings_report

        ratings_report(rated, place.current_index(), str(place.data.path)).write(report, figures)


@app.command()
def irt(
    responses: Annotated[
        Path,
        Argument(help="Wide (a column an item) or long (a row a response): 1, 0, blank."),
    ],
    model: IrtModel = "2pl",
    method: Annotated[
        Literal["marginal", "birnbaum"],
        Option(help="Marginal maximum likelihood, or Birnbaum's alternation."),
    ] = "marginal",
    prior: Annotated[Literal["weak", "none"], Option(help="The items' prior.")] = "weak",
    respondent: Annotated[str | None, Option(help="The column of respondents' ids.")] = None,
    item: Annotated[str | None, Option(help="A long table's column of items.")] = None,
    response: Annotated[str | None, Option(help="A long table's column of 1 and 0.")] = None,
    abilities: Annotated[
        Path | None, Option(writes="file", help="Also write abilities here.")
    ] = None,
    output: Annotated[
        Path | None, options.output("Write the items here (TSV, CSV or JSON).")
    ] = None,
    report: options.Report = None,
    figures: options.Figures = None,
    json: options.Json = False,
    encoding: options.Encoding = None,
) -> None:
    """Fit an item response model to a table of right and wrong responses."""
    from ltr.data.output import write_table
    from ltr.data.tables.reader import read_table
    from ltr.ratings.irt import IrtSettings, ResponseColumns, fit_irt
    from ltr.report.render.text import print_table, to_json, write_text

    table = read_table(responses, encoding=encoding)
    with _errors_naming(responses):
        columns = ResponseColumns(respondent, item, response)
        fit = fit_irt(table, IrtSettings(model, method, prior), columns)
    if json or (output and output.suffix == ".json"):
        tables = {"items": fit.items, "respondents": fit.respondents}
        facts = {**vars(fit.settings), "log_likelihood": fit.log_likelihood}
        write_text(to_json(facts | tables), output)
    elif output:
        write_table(fit.items, output)
        log.info("%s", fit.summary)
    else:
        print_table(fit.items, title=fit.summary)
    if abilities:
        write_table(fit.respondents, abilities)
    if report or figures:
        from ltr.report.irt import irt_report

        irt_report(fit, str(responses)).write(report, figures)


@app.command()
def hardness(
    table: Annotated[
        Path | None,
        Argument(help="A labelled table or LETOR file. [default: the training pairs]"),
    ] = None,
    label: Annotated[str | None, Option(help="The class column. [default: the last]")] = None,
    pool: Annotated[
        Literal["mixed", "forests"], Option(help="Many families of model, or forests alone.")
    ] = "mixed",
    model: IrtModel = "2pl",
    runs: Annotated[int, Option(min=1, max=1000, help="Forests of each size.")] = 10,
    trees: Annotated[int, Option(min=1, help="Trees a fold to draw forests from.")] = 300,
    folds: Annotated[int, Option(min=2, help="Models respond out of fold.")] = 5,
    instances: Annotated[int, Option(min=10, help="Study a sample of at most this many.")] = 3000,
    output: Annotated[
        Path | None, options.output("Write every instance here (TSV or CSV).")
    ] = None,
    report: options.Report = None,
    figures: options.Figures = None,
    json: options.Json = False,
    seed: options.Seed = 0,
    data: options.Data = None,
    workspace: options.WorkspaceFolder = options.DEFAULT_WORKSPACE,
    encoding: options.Encoding = None,
) -> None:
    """Find the hard and the noisy labelled instances, by IRT over a pool of models."""
    from ltr.data.formats.letor import is_letor, read_letor
    from ltr.data.output import write_table
    from ltr.data.tables.reader import read_table
    from ltr.report.render.text import print_table, render_parts, to_json
    from ltr.studies.hardness import HardnessSettings, pair_hardness, table_hardness

    settings = HardnessSettings(pool, model, runs, trees, folds, instances, seed)
    if table and not is_letor(table):
        rows = read_table(table, encoding=encoding)
        with _errors_naming(table):
            found = table_hardness(rows, label, settings)
    elif label:
        raise InputError("--label names a column of a table; pairs are labelled by their grades")
    elif table:
        found = pair_hardness(read_letor(table), settings)
    else:
        from ltr.offline.pooling import Texts
        from ltr.workspace import Workspace

        space = Workspace(workspace, data, encoding=encoding)
        pairs, queries = space.features(), space.data.queries()
        asked = {} if queries is None else dict(queries[["query_id", "text"]].to_numpy())
        found = pair_hardness(pairs, settings, texts=Texts(asked, space.current_index()))
    if json:
        print(to_json({"instances": found.instances, "models": found.models}), end="")
    else:
        print(render_parts([found.summary, found.verdict]))
        if len(suspects := found.noisiest(10)):
            print_table(suspects, title="The most negative slopes; check these labels first")
    if output:
        write_table(found.instances, output)
    if report or figures:
        from ltr.report.irt import hardness_report

        source = str(table or f"the training pairs of the workspace {workspace}")
        hardness_report(found, source).write(report, figures)
