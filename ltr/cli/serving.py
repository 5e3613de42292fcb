"""`ltr serve`, and `ltr log`, which reports on what it has served."""

from dataclasses import replace
from datetime import date, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from ltr.cli import options
from ltr.cli.commands import Commands, Option
from ltr.cli.options import DEFAULT_WORKSPACE, Json, Output, Report, WorkspaceFolder
from ltr.errors import InputError
from ltr.progress import log

app = Commands()


@app.command()
def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="Listen here; 0.0.0.0 admits other machines.")] = "127.0.0.1",
    model: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Several make a live experiment. By default the default model, "
            "or bm25 until there is one.",
        ),
    ] = None,
    log_file: Annotated[Path | None, Option("--log", help="Log to this file instead.")] = None,
    no_log: Annotated[bool, Option(help="Log nothing.")] = False,
    workers: Annotated[
        int | None,
        Option(min=0, max=64, help="Search processes: by default 1, or up to 4 for a large index."),
    ] = None,
    site_file: Annotated[
        Path | None,
        Option("--site", help="The site's name, colour, origins and pins; by default site.toml."),
    ] = None,
    write_token_file: Annotated[
        Path | None,
        Option(help="Allow PUT and DELETE of questions to whoever sends this file's token."),
    ] = None,
    data: options.Data = None,
    workspace: options.WorkspaceFolder = DEFAULT_WORKSPACE,
    encoding: options.Encoding = None,
) -> None:
    """Serve a search page, a widget and a JSON API; log clicks; compare models live."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError(
            'the server needs the serve extra; run `pip install ".[serve]"` in the checkout'
        )
    if log_file and no_log:
        raise InputError("--log and --no-log contradict each other; drop one")

    from ltr.serve import server
    from ltr.workspace import Workspace

    server.serve(
        Workspace(workspace, data, encoding=encoding),
        options.names(",".join(model or ())),
        host=host,
        port=port,
        log=log_file or not no_log,
        workers=workers,
        site_file=site_file,
        write_token_file=write_token_file,
    )


@app.command("log")
def show_log(
    report: Report = None,
    since: Annotated[datetime | None, Option(metavar="DATE", help="Count from this day.")] = None,
    until: Annotated[datetime | None, Option(metavar="DATE", help="Count up to this day.")] = None,
    language: Annotated[
        Literal["ja", "en"] | None,
        Option(help="By default, the report is in the questions' language."),
    ] = None,
    backup: Annotated[
        Path | None, Option(writes="backup", help="Copy the log here; the server may be running.")
    ] = None,
    restore: Annotated[
        Path | None, Option(help="Replace the log's searches with those of this backup.")
    ] = None,
    purge_before: Annotated[
        datetime | None,
        Option(metavar="DATE", help="Erase all searches before this day."),
    ] = None,
    drop_damaged: Annotated[bool, Option(help="Erase damaged rows, and keep the rest.")] = False,
    log_file: Annotated[Path | None, Option("--log", help="This log, not the workspace's.")] = None,
    workspace: WorkspaceFolder = DEFAULT_WORKSPACE,
    json: Json = False,
    output: Output = None,
) -> None:
    """Say what visitors searched for and what to add; back up, restore or purge the log."""
    from ltr.data.output import open_output
    from ltr.online.log import file as stored
    from ltr.online.log.live_results import analyse_period
    from ltr.report.render.text import to_json
    from ltr.report.usage import usage_report
    from ltr.workspace import Workspace

    first, last = since.date() if since else date.min, until.date() if until else date.max
    if first > last:
        raise InputError(f"--since {first} is after --until {last}; swap them")
    is_upkeep = backup or restore or purge_before or drop_damaged
    if is_upkeep and (since or until) and not (report or json or output):
        raise InputError(
            "--since and --until do not limit a backup, a restore or a purge; leave them out"
        )
    path = log_file or Workspace(workspace).log_path
    if restore and restore.resolve() in (path.resolve(), backup and backup.resolve()):
        raise InputError(f"{restore}: this is the log itself, or --backup; name an earlier copy")
    if drop_damaged:
        log.info("Damaged rows erased from %s: %d", path, stored.drop_damaged(path))
    if backup:
        log.info("Searches copied to %s: %d", backup, stored.back_up(path, backup))
    if restore:
        log.info("Searches restored from %s: %d", restore, stored.restore(path, restore))
    if purge_before:
        erased = stored.purge(path, purge_before.date())
        log.info("Searches before %s erased from %s: %d", purge_before.date(), path, erased)
    prints = json or output or not is_upkeep
    if not (prints or report):
        return
    named = None if workspace == DEFAULT_WORKSPACE else str(workspace)
    usage = replace(usage_report(analyse_period(path, first, last), workspace), workspace=named)
    if report:
        replace(usage, language=language or usage.language).page(path).write(report)
    if prints:
        usage = replace(usage, language=language or "en")
        with open_output(output) as file:
            file.write(to_json(usage.to_dict()) if json else usage.summary())
