"""`ltr serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from ltr.cli import options
from ltr.cli.commands import Commands, Option
from ltr.cli.options import DEFAULT_WORKSPACE
from ltr.errors import InputError

app = Commands()


@app.command()
def serve(
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, Option(help="The address to listen on; 0.0.0.0 admits other machines.")
    ] = "127.0.0.1",
    model: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Several make a live experiment. By default the default model, "
            "or bm25 until there is one.",
        ),
    ] = None,
    log_file: Annotated[
        Path | None,
        Option("--log", help="Log searches and clicks here, not in the workspace."),
    ] = None,
    no_log: Annotated[bool, Option(help="Log nothing.")] = False,
    workers: Annotated[
        int | None,
        Option(
            min=0,
            max=64,
            help="Search in this many processes; by default 1, or up to 4 if the index is large.",
        ),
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
