"""The ASGI application: the API and the pages over one workspace."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from ltr import __version__
from ltr.errors import InputError
from ltr.serve.api import add_api
from ltr.serve.guards import EXPECTED_ERRORS, Guard, explain_error
from ltr.serve.pages import add_pages, error_page
from ltr.serve.settings import FILE_NAME, SettingsFile
from ltr.serve.site import Site
from ltr.workspace import Workspace


def create_app(
    workspace: Workspace,
    models: Sequence[str] = (),
    *,
    log: Path | str | bool = True,
    workers: int | None = None,
    site_file: Path | str | None = None,
) -> FastAPI:
    """Index if need be, load `models` and warm them. Several make a live experiment.

    `log` is the file for searches and clicks: True for the workspace's own, False for none.
    `workers` is how many processes search: by default one for each core (at most 4) if the index
    is large, and otherwise 0, which means that the server's own threads search.
    `site_file` holds the site's settings: by default `site.toml`, here or beside the workspace.
    """
    if isinstance(models, str):
        raise InputError('models is a list, such as ["bm25", "default"]')
    if len(models) > 1 and not log:
        raise InputError("a live experiment needs its log; drop --no-log, or name one model")
    if repeated := [name for name in models if models.count(name) > 1]:
        raise InputError(f"the model {repeated[0]!r} is named twice; name each once")
    settings = SettingsFile(Path(site_file or _usual_file(workspace)), required=bool(site_file))
    log_path = workspace.log_path if log is True else Path(log) if log else None
    site = Site(workspace, models, settings, log_path, workers)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(site):
            yield

    async def refuse(request: Request, error: Exception) -> Response:
        status, message = explain_error(error)
        if "/api/" not in request.scope["path"]:
            return error_page(request, site, status, error)
        return JSONResponse({"detail": message}, status, getattr(error, "headers", None))

    app = FastAPI(
        title="ltr",
        summary="Search and rerank a Q&A site's questions, and log what visitors click.",
        version=__version__,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(EXPECTED_ERRORS, refuse),
        redirect_slashes=False,
        # FastAPI's own pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
    )
    app.state.site = site
    app.add_middleware(Guard, site=site)
    add_api(app, site)
    add_pages(app, site)
    return app


def _usual_file(workspace: Workspace) -> Path:
    here = Path(FILE_NAME).resolve()
    return here if here.exists() else workspace.path.resolve().with_name(FILE_NAME)
