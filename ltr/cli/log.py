"""`ltr log`."""

from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ltr.cli.commands import Commands, Option
from ltr.cli.options import DEFAULT_WORKSPACE, Json, Output, Report, WorkspaceFolder
from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    from ltr.online.log.usage import Usage

app = Commands()


def _day_option(help: str) -> Any:
    return Option(metavar="DATE", help=help)


@app.command("log")
def show_log(
    report: Report = None,
    since: Annotated[datetime | None, _day_option("The first day to count: 2024-04-01.")] = None,
    until: Annotated[datetime | None, _day_option("The last day to count.")] = None,
    language: Annotated[
        Literal["ja", "en"] | None,
        Option(help="By default, the report is in the questions' language."),
    ] = None,
    backup: Annotated[
        Path | None, Option(help="Copy the log here; the server may be running.")
    ] = None,
    purge_before: Annotated[
        datetime | None, _day_option("Erase the searches before this day, for good.")
    ] = None,
    drop_damaged: Annotated[bool, Option(help="Erase damaged rows, and keep the rest.")] = False,
    log_file: Annotated[Path | None, Option("--log", help="This log, not the workspace's.")] = None,
    workspace: WorkspaceFolder = DEFAULT_WORKSPACE,
    json: Json = False,
    output: Output = None,
) -> None:
    """Say what visitors searched for and what to add; back the log up, or erase old searches."""
    from ltr.data.output import open_output
    from ltr.online.log import upkeep as log_upkeep
    from ltr.online.log.live_results import analyse_period
    from ltr.report.render.text import to_json
    from ltr.report.usage.page import UsageReport
    from ltr.workspace import Workspace

    first, last = since.date() if since else date.min, until.date() if until else date.max
    if first > last:
        raise InputError(f"--since {first} is after --until {last}; swap them")
    if (backup or purge_before) and (since or until) and not (report or json or output):
        raise InputError("--since and --until do not limit a backup or a purge; leave them out")
    path = log_file or Workspace(workspace).log_path
    if drop_damaged:
        log.info("Damaged rows erased from %s: %d", path, log_upkeep.drop_damaged(path))
    if backup:
        log.info("Searches copied to %s: %d", backup, log_upkeep.back_up(path, backup))
    if purge_before:
        erased = log_upkeep.purge(path, purge_before.date())
        log.info("Searches before %s erased from %s: %d", purge_before.date(), path, erased)
    prints = json or output or not (backup or purge_before or drop_damaged)
    if not (prints or report):
        return
    results = analyse_period(path, first, last)
    titles, site_language = _titles_and_language(workspace, results.usage)
    if report:
        UsageReport(results, titles, language or site_language).page(path).write(report)
    if prints:
        usage = UsageReport(results, titles, language or "en")
        with open_output(output) as file:
            file.write(to_json(usage.to_dict()) if json else usage.summary())


def _titles_and_language(workspace: Path, usage: "Usage") -> tuple[dict[str, str] | None, str]:
    """The titles of the logged questions, and the site's language, from the workspace's index.

    If the index cannot be opened, as for a log copied to another computer, the titles are None and
    the language is guessed from the queries.
    """
    from ltr.index.reader import open_index

    ids = sorted(set(usage.shown).union(*usage.clicked.values()))
    try:
        index = open_index(workspace / "index")
    except InputError as error:
        log.warning("Questions are named by their ids. To see titles: %s", error)
        return None, "en" if all(map(str.isascii, usage.queries)) else "ja"
    docs = index.docs_of(ids)
    questions = index.questions(docs[docs >= 0])
    titles = questions["title"].where(questions["title"] != "", questions["body"])
    return dict(zip(questions["question_id"], titles, strict=True)), str(index.settings.language)
