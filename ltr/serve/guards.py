"""What holds for every request: a bounded body, safe headers, and errors that name no file."""

from collections.abc import Mapping
from typing import Any

from fastapi import HTTPException
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as RefusalError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ltr.errors import InputError
from ltr.serve.schemas import MAX_BODY_BYTES, BadRequestError
from ltr.serve.workers import notes

EXPECTED_ERRORS = (RefusalError, RequestValidationError, InputError, OSError)

_HEADERS = {
    b"content-security-policy": b"default-src 'none'; style-src 'self'; script-src 'self'; "
    b"img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    # No proxy may give one impression to two visitors. Not `no-store`: Back would search again,
    # and a second click would land on another list.
    b"cache-control": b"private, no-cache",
}


class Guard:
    """ASGI middleware. Starlette's `BaseHTTPMiddleware` would cost a task for each request."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def bounded_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise HTTPException(413, f"the body is over {MAX_BODY_BYTES:,} bytes; send less")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS.items()]
            await send(message)

        await self.app(scope, bounded_receive, send_with_headers)


def explain_error(error: Exception) -> tuple[int, str]:
    """The status and the message for one of `EXPECTED_ERRORS`."""
    if isinstance(error, RefusalError):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 422, "; ".join(map(_mistake, error.errors()[:3]))
    if isinstance(error, BadRequestError):
        return 422, str(error)
    notes.warning("A request failed: %s", error)
    return 503, "the workspace cannot be read; the server's own output says why"


def _mistake(error: Mapping[str, Any]) -> str:
    """FastAPI's own reply would send the whole input back."""
    place = error["loc"][1:]
    if error["type"] == "json_invalid" or not place:
        return "the body must be a JSON object, sent as Content-Type: application/json"
    return f"{'.'.join(map(str, place))[:100]}: {error['msg']}"
