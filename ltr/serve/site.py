"""What the page, the widget and the API share: the settings, the workers, and the log."""

import asyncio
import re
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fastapi import HTTPException, Request

from ltr.errors import InputError
from ltr.online.live import ExperimentLog, new_impression_id
from ltr.serve import schemas
from ltr.serve.settings import Settings, SettingsFile
from ltr.serve.snapshot import Row, Snapshot
from ltr.serve.workers import Reader, Workers, notes
from ltr.workspace import Workspace

_SECONDS_OF_ONE_SEARCH = 3600  # After this, the same search from the same browser is a new one.
_IMPRESSION_ID = re.compile(r"([0-9a-f]{9})[\w-]{22}[0-9a-f]{8}", re.ASCII)


class Site:
    host = "localhost"  # The name that the server listens on.

    def __init__(
        self,
        workspace: Workspace,
        models: Sequence[str],
        settings: SettingsFile,
        log: Path | None,
        workers: int,
    ) -> None:
        self.settings_file = settings
        self._unknown_pins: list[str] = []
        self.log = ExperimentLog(log) if log else None
        self.workers = Workers(Reader(workspace.path.resolve(), tuple(models)), workers)

    @property
    def settings(self) -> Settings:
        return self.settings_file.settings

    async def check_pins(self) -> None:
        """Warn once of each pinned id that no question has."""
        ids = [question for pin in self.settings.pinned for question in pin.questions]
        unknown = await self.workers.ask(Snapshot.unknown, ids) if ids else []
        for one in set(unknown).difference(self._unknown_pins):
            notes.warning("The settings pin %r, but no question has that id.", one)
        self._unknown_pins = unknown

    async def search(self, asked: schemas.Search) -> schemas.Results:
        has_words = bool(asked.q.strip())
        if not (has_words or asked.is_filtered):
            return schemas.Results(results=[], match="none")
        asked.impression_id = _impression_id(asked)
        pins = self.settings.pinned
        found = await self.workers.ask(Snapshot.search, asked, pins, is_slow=asked.is_slow)
        answer = schemas.Results.model_validate(found)
        if self.log and asked.log and has_words:
            answer.impression_id = self.log.record_impression(
                asked.q,
                found["rankings"],
                [result.question_id for result in answer.results if not result.pinned],
                pinned=[result.question_id for result in answer.results if result.pinned],
                versions=found["versions"],
                match=answer.match,
                corrected=answer.corrected,
                missing_words=answer.missing_words,
                filtered=asked.is_filtered,
                impression_id=asked.impression_id,
                wait=False,
            )
        return answer

    async def similar(self, draft: schemas.Draft) -> Row:
        try:
            return await self.workers.ask(Snapshot.similar, draft, is_slow=draft.is_slow)
        except HTTPException:
            raise
        except Exception as error:  # Its message and its traceback might quote the draft.
            notes.warning("A search for similar questions failed with %s.", type(error).__name__)
            raise HTTPException(503, "similar questions cannot be found just now") from None

    async def click(self, impression_id: str, question_id: str, seconds: float = 8) -> bool | None:
        """Whether it counted, or None if the log cannot be written within `seconds`."""
        if self.log is None or not impression_id:
            return False
        try:
            written = asyncio.to_thread(self.log.record_click, impression_id, question_id)
            return await asyncio.wait_for(written, seconds)
        except (OSError, InputError):
            return None

    async def health(self) -> schemas.Health:
        with suppress(HTTPException, InputError, OSError):  # Searches may queue, or be failing.
            await asyncio.wait_for(self.check_pins(), 1)
        contents = self.workers.contents
        found = (
            self.workers.problem,
            self.log and self.log.problem and "the log cannot be written",
            self.settings_file.is_refused and "site.toml has a mistake; the earlier settings hold",
            self._unknown_pins and "site.toml pins an id that no question has; the server names it",
        )
        problems = [str(problem) for problem in found if problem]
        return schemas.Health(
            status="degraded" if problems else "ok",
            problems=problems,
            questions=contents.questions,
            index=contents.generation,
            models=dict(contents.versions),
        )

    def close(self) -> None:
        self.workers.close()
        if self.log:
            self.log.close()


def is_a_visit(request: Request) -> bool:
    """False for a HEAD request or a browser's prefetch, whose answers nobody sees."""
    return request.method != "HEAD" and "prefetch" not in request.headers.get("sec-purpose", "")


def _impression_id(asked: schemas.Search) -> str:
    """The id that the request quotes, if that was this very search and is recent; or a new one.

    An id starts with its time and ends with a checksum of the search, so nothing need be stored.
    """
    filters = [*filter(None, asked.category), "", *filter(None, asked.status), asked.after]
    search = [asked.q.split(), asked.as_typed, filters, asked.before]
    checksum = f"{zlib.crc32(ascii(search).encode()):08x}"
    quoted = _IMPRESSION_ID.fullmatch(asked.impression_id)
    is_recent = quoted and 0 <= time.time() - int(quoted[1], 16) < _SECONDS_OF_ONE_SEARCH
    if is_recent and asked.impression_id.endswith(checksum):
        return asked.impression_id
    return new_impression_id() + checksum
