"""The routes that add, replace and remove questions. Their docstrings describe them in OpenAPI."""

import asyncio
import hmac
import re
import time
from collections import deque
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import pandas as pd
from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel, Field

from ltr.data.questions.table import read_post
from ltr.errors import InputError
from ltr.index.format.paths import IndexPaths, writing
from ltr.index.format.segment import Segment
from ltr.index.format.vocabulary import Subfields
from ltr.index.reader import Index, open_index
from ltr.index.writing.publish import erase_old_text, merge
from ltr.index.writing.update import update_index
from ltr.parallel import worker_pool
from ltr.serve.api import PROBLEMS
from ltr.serve.workers import notes, refuse_if_full
from ltr.storage import NoRoomError

_PATH = "/api/questions/{id:path}"
_SECONDS_TO_GATHER = 0.02  # Clients that have just been answered can then join the next update.


class Written(BaseModel):
    question_id: str
    published: bool = Field(description="Whether searches will find the question.")


class _Write(NamedTuple):
    question_id: str
    post: dict[str, Any] | None  # None removes the question.
    answer: Future[Written | HTTPException]


def read_token(path: Path) -> bytes:
    token = path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip()
    if not re.fullmatch(b"[!-~]{1,1000}", token):
        raise InputError(
            f"{path}: a token is one word of up to 1,000 ASCII characters; "
            f"make one with `openssl rand -hex 32 > {path}`"
        )
    return token


class Writer:
    """The writes that arrive during one update of the index are made together in the next."""

    def __init__(self, workspace: Path) -> None:
        self._paths = IndexPaths(workspace.resolve() / "index")
        self._waiting, self._thread = deque[_Write](), worker_pool(1)
        # The first write must not wait for the dictionary or the compiler.
        merge([Segment.empty()], Subfields(open_index(self._paths.folder).analyser))
        self._thread.submit(self._recover)

    async def write(self, question_id: str, post: dict[str, Any] | None) -> Written:
        """Returns once the change is on the disk."""
        refuse_if_full(len(self._waiting))
        self._waiting.append(write := _Write(question_id, post, Future()))
        write.answer.set_running_or_notify_cancel()  # From here on, it cannot be cancelled.
        self._thread.submit(self._commit)
        if isinstance(answer := await asyncio.wrap_future(write.answer), HTTPException):
            raise answer
        return answer

    def _recover(self) -> None:
        """The last server may have been killed before a removed question's text was deleted."""
        with writing(self._paths):
            erase_old_text(open_index(self._paths.folder))

    def _commit(self) -> None:
        while writes := [self._waiting.popleft() for _ in range(len(self._waiting))]:
            try:
                with writing(self._paths):
                    # The last round's index is still open here, so its files are not checked again.
                    index = open_index(self._paths.folder)
                    answers = self._apply(writes, index)
            except Exception as error:  # Every client must get an answer.
                notes.warning("A write failed: %s", error)
                status = 507 if isinstance(error, NoRoomError) else 503
                cause = "the workspace cannot be written; the server's own output says why"
                answers = [HTTPException(status, cause) for _ in writes]
            for write, answer in zip(writes, answers, strict=True):
                write.answer.set_result(answer)
            time.sleep(_SECONDS_TO_GATHER)

    def _apply(self, writes: list[_Write], index: Index) -> list[Written | HTTPException]:
        """Bad input fails only its own write. The last write to an id decides."""
        ids = [write.question_id for write in writes]
        indexed = {key for key, doc in zip(ids, index.docs_of(ids), strict=True) if doc >= 0}
        rows: dict[str, pd.DataFrame] = {}  # An empty frame withdraws the question.
        answers: list[Written | HTTPException] = []
        for key, post, _ in writes:
            if post is None and not (len(rows[key]) if key in rows else key in indexed):
                answers.append(HTTPException(404, "id: no published question has this id"))
                continue
            try:
                source = index.manifest.source
                row = pd.DataFrame() if post is None else read_post(key, post, source)
                if len(row) and row["question_id"].iloc[0] != key:
                    raise InputError("id: leave out control characters, and spaces at its ends")
                rows[key] = row
                answers.append(Written(question_id=key, published=len(row) > 0))
            except InputError as error:
                remedy = "; those are options of `ltr index`" if "--columns" in str(error) else ""
                answers.append(HTTPException(422, f"{error}{remedy}"))
        added = [row for row in rows.values() if len(row)]
        removed = [key for key, row in rows.items() if not len(row) and key in indexed]
        if added or removed:
            add = [pd.concat(added, ignore_index=True)] if added else []
            update_index(index, add=add, remove=removed)
        return answers


def add_writes(app: FastAPI, writer: Writer, token: bytes) -> None:
    def admit(request: Request) -> None:
        if "origin" in request.headers:  # A browser sends it with every PUT and DELETE.
            raise HTTPException(403, "a web page may not write; send this from your own server")
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if not hmac.compare_digest(given.strip().encode(), token) or scheme.lower() != "bearer":
            remedy = "send the write token as Authorization: Bearer TOKEN"
            raise HTTPException(401, remedy, {"WWW-Authenticate": "Bearer"})

    @app.put(_PATH, responses=PROBLEMS)
    async def put_question(request: Request, id: str) -> Written:
        """Add or replace a question, as `ltr index --add` does. Needs the write token.

        The body is a JSON object with the columns of `questions`, and may have `answers`.
        """
        admit(request)
        try:
            post = orjson.loads(await request.body())
        except orjson.JSONDecodeError as error:
            raise HTTPException(422, f"body: it is not JSON ({error.msg})") from error
        if not isinstance(post, dict):
            raise HTTPException(422, 'body: send a JSON object, such as {"title": "…"}')
        return await writer.write(id, post)

    @app.delete(_PATH, responses=PROBLEMS)
    async def delete_question(request: Request, id: str) -> Written:
        """Remove a question, as `ltr index --remove` does. Needs the write token."""
        admit(request)
        return await writer.write(id, None)
