"""The ASGI application: the API and the pages over one workspace."""

import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException as RefusalError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ltr import __version__
from ltr.errors import InputError
from ltr.serve.api import add_api
from ltr.serve.pages import add_pages, error_page
from ltr.serve.schemas import MAX_BODY_BYTES
from ltr.serve.settings import FILE_NAME, Settings, SettingsFile
from ltr.serve.site import Site
from ltr.serve.workers import notes, usual_workers
from ltr.serve.writes import Writer, add_writes, read_token
from ltr.workspace import Workspace

_EXPECTED_ERRORS = (RefusalError, RequestValidationError, InputError, OSError)
_HEADERS = {
    b"content-security-policy": b"default-src 'none'; style-src 'self'; script-src 'self'; "
    b"img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    b"frame-ancestors 'none'",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"vary": b"Origin",
    # `private` keeps a proxy from giving one impression to two visitors. With `no-store`, Back
    # would search again, and a second click would land on another list.
    b"cache-control": b"private, no-cache",
}
_PREFLIGHT = {
    "access-control-allow-methods": "GET, POST",
    "access-control-allow-headers": "content-type",
    "access-control-max-age": "600",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::")


def create_app(
    workspace: Workspace,
    models: Sequence[str] = (),
    *,
    log: Path | str | bool = True,
    workers: int | None = None,
    site_file: Path | str | None = None,
    write_token_file: Path | str | None = None,
) -> FastAPI:
    """Index if need be, load `models` and warm them. Several make a live experiment.

    `log` is the file for searches and clicks: True for the workspace's own, False for none.
    `workers` is how many processes search: for a large index, by default one for each core (at
    most 4) that writing leaves free. With 0, as for a small one, the server's own threads search.
    `site_file` holds the site's settings: by default `site.toml`, here or beside the workspace.
    `write_token_file` holds the token that allows PUT and DELETE. Without it nobody can write.
    """
    if isinstance(models, str):
        raise InputError('models is a list, such as ["bm25", "default"]')
    if len(models) > 1 and not log:
        raise InputError("a live experiment needs its log; drop --no-log, or name one model")
    if repeated := [name for name in models if models.count(name) > 1]:
        raise InputError(f"the model {repeated[0]!r} is named twice; name each once")
    here = Path(FILE_NAME).resolve()
    usual = here if here.exists() else workspace.path.resolve().with_name(FILE_NAME)
    settings = SettingsFile(Path(site_file or usual), required=bool(site_file))
    log_path = workspace.log_path if log is True else Path(log) if log else None
    token = None if write_token_file is None else read_token(Path(write_token_file))
    index = workspace.current_index()  # Only here is one built; the workers just read.
    workers = usual_workers(index.size, is_writing=bool(token)) if workers is None else workers
    site = Site(workspace, models, settings, log_path, workers)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(site):
            await site.check_pins()
            yield

    async def refuse(request: Request, error: Exception) -> Response:
        status, message = _explain(error)
        if "/api/" not in request.scope["path"]:
            return error_page(request, site, status, error)
        return JSONResponse({"detail": message}, status, getattr(error, "headers", None))

    app = FastAPI(
        title="ltr",
        summary="Search and rerank a Q&A site's questions, and log what visitors click.",
        version=__version__,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(_EXPECTED_ERRORS, refuse),
        redirect_slashes=False,
        # FastAPI's own pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
    )
    app.state.site = site
    app.add_middleware(_Gate, site=site)
    add_api(app, site)
    if token:
        add_writes(app, Writer(workspace.path), token)
    add_pages(app, site)
    return app


class _Gate:
    """What holds for every request: who may ask, a bounded body, and safe headers.

    Starlette's middleware would fix the hosts and origins at the start, and would still run the
    search of an origin that is not allowed.
    """

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site
        self._own_hosts = {*_LOOPBACK, socket.gethostname().lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, settings = Headers(scope=scope), self._site.settings_file.current()
        app, added, received = self._app, list(_HEADERS.items()), 0
        if remedy := self._wrong_host(scope, headers, settings):
            app = JSONResponse({"detail": remedy}, 400)
        elif (origin := headers.get("origin")) and origin in settings.origins:
            added.append((b"access-control-allow-origin", origin.encode()))
            app = Response(None, 204, _PREFLIGHT) if scope["method"] == "OPTIONS" else app
        elif _is_from_another_site(scope, headers):
            remedy = "pages of this origin may not use the search; add it to origins in site.toml"
            app = JSONResponse({"detail": remedy}, 403)

        async def bounded_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, f"the body is over {MAX_BODY_BYTES:,} bytes; send less")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
            await send(message)

        return await app(scope, bounded_receive, send_with_headers)

    def _wrong_host(self, scope: Scope, headers: Headers, settings: Settings) -> str | None:
        """Refuse an unknown Host, or a web page could reach a private server by DNS rebinding."""
        address = (scope.get("server") or ("localhost",))[0]
        host = headers.get("host", address).lower()
        name = host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0].rstrip(".")
        if name in (address, *self._own_hosts, *settings.hosts, self._site.host):
            return None
        return f'this server does not answer as "{name[:100]}"; add that name to hosts in site.toml'


def _is_from_another_site(scope: Scope, headers: Headers) -> bool:
    """Following a link is always allowed, and so is loading the widget's script and styles."""
    fetched_by = headers.get("sec-fetch-site", "none")
    if fetched_by == "same-origin":
        return False
    if origin := headers.get("origin"):
        return origin.partition("://")[2] != headers.get("host")
    # An image or a frame sends no origin, but would still be logged as a search or a click.
    is_part_of_a_page = headers.get("sec-fetch-dest", "document") not in ("document", "empty")
    cannot_read_answer = is_part_of_a_page or headers.get("sec-fetch-mode") == "no-cors"
    is_asset = scope["path"].endswith((".js", ".css"))
    return fetched_by != "none" and cannot_read_answer and not is_asset


def _explain(error: Exception) -> tuple[int, str]:
    """The status and the message for one of `_EXPECTED_ERRORS`. No message names a file."""
    if isinstance(error, RefusalError):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 422, "; ".join(map(_mistake, error.errors()[:3]))
    notes.warning("A request failed: %s", error)
    return 503, "the workspace cannot be read; the server's own output says why"


def _mistake(error: Mapping[str, Any]) -> str:
    """FastAPI's own reply would send the whole input back."""
    place = error["loc"][1:]
    if error["type"] == "json_invalid" or not place:
        return "the body must be a JSON object, sent as Content-Type: application/json"
    return f"{'.'.join(map(str, place))[:100]}: {error['msg']}"
