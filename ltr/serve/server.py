"""Running the application with uvicorn, which is told to record nothing about visitors."""

import asyncio
import logging
import math
import os
import socket
import struct
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ltr.data.tables.source import MAX_QUERY_CHARACTERS
from ltr.errors import InputError
from ltr.progress import log as ltr_log
from ltr.serve.app import create_app
from ltr.serve.workers import notes, usual_workers
from ltr.workspace import Workspace

# A character takes up to 12 bytes in a URL. A query somewhat too long still gets its own message.
_MAX_HEAD_BYTES = 32 * MAX_QUERY_CHARACTERS
_SECONDS_TO_FINISH = 5
SECONDS_TO_ASK = 10


class ImpatientProtocol(H11Protocol):
    """Drops a client that is too slow to send its request or to read the reply. uvicorn waits."""

    _deadline: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait()

    def on_response_complete(self) -> None:
        self._deadline.cancel()
        self._wait()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.cancel()
        super().connection_lost(exc)

    def _wait(self, unsent_before: float = math.inf) -> None:
        self._deadline = self.loop.call_later(SECONDS_TO_ASK, self._drop_if_idle, unsent_before)

    def _drop_if_idle(self, unsent_before: float) -> None:
        unsent, cycle = self.transport.get_write_buffer_size(), self.cycle
        is_answering = cycle and not (cycle.response_complete or cycle.more_body)
        is_progressing = unsent != unsent_before if unsent else is_answering
        if is_progressing:
            self._wait(unsent)
        elif unsent:  # A plain `close` would wait for the client to read everything.
            connection = self.transport.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.transport.abort()
        else:
            self.transport.close()


def serve(
    workspace: Workspace,
    models: Sequence[str] = (),
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int | None = None,
    **options: Any,
) -> None:
    """Serve until interrupted. Port 0 takes any free one, and `options` are for `create_app`."""
    _listen(host, port).close()  # This reports a port in use before any indexing starts.
    if workers is None:  # With a worker, the server outlives a backup that is copied over it.
        size, is_writing = workspace.current_index().size, bool(options.get("write_token_file"))
        workers = max(usual_workers(size, is_writing=is_writing), 1)
    app = create_app(workspace, models, workers=workers, **options)
    site = app.state.site
    site.host = host.lower()
    config = uvicorn.Config(
        app,
        http=ImpatientProtocol,
        access_log=False,
        log_level="error",
        server_header=False,
        proxy_headers=False,
        ws="none",
        h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    level = ltr_log.level
    with _listen(host, port) as listener:
        notes.setLevel(ltr_log.getEffectiveLevel())
        ltr_log.setLevel(logging.WARNING)  # On a terminal, each search would draw a progress bar.
        address, port = listener.getsockname()[:2]
        if not ip_address(address).is_loopback:
            notes.warning("Anyone who can reach this machine can search: there is no login.")
        if site.log:
            notes.info("Logging searches and clicks in %s.", site.log.path)
        shown = f"[{address}]" if ":" in address else address
        notes.info("Serving %s at http://%s:%d/", site.workers.contents, shown, port)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            ltr_log.setLevel(level)


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # The system would take an empty host to mean every address.
        raise InputError("--host is empty; give an address such as 127.0.0.1")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number).lower() if number > 0 else "no such host"
        raise InputError(
            f"cannot listen on {host}, port {port}: {cause}; choose another --port or --host"
        ) from error
    # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
