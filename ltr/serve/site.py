"""What the page and the API share: the workers that search, and the log."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from ltr.errors import InputError
from ltr.online.live import ExperimentLog
from ltr.parallel import cores, stop_pool, worker_pool
from ltr.serve.reader import Reader
from ltr.serve.schemas import Click, Health, Result, Results, Search
from ltr.serve.snapshot import Snapshot
from ltr.serve.workers import Workers
from ltr.workspace import Workspace

_MOST_WORKERS = 4


class Site:
    def __init__(
        self, workspace: Workspace, models: Sequence[str], log: Path | None, workers: int | None
    ) -> None:
        # Only here is an index built; the workers just read.
        is_large = workspace.current_index().is_mapped
        if workers is None:  # Each costs some hundred MB, which a small site does not need.
            workers = min(cores(), _MOST_WORKERS) if is_large else 0
        self.log = ExperimentLog(log) if log else None
        self.workers = Workers(Reader(workspace.path.resolve(), tuple(models)), workers)
        # Clicks wait for the disk, so they have threads of their own and hold up no search.
        self._click_threads = worker_pool(4)

    async def search(self, request: Search) -> Results:
        if not request.q.strip():
            return Results(results=[])
        found = await self.workers.ask(Snapshot.search, request)
        answer = Results(results=list(map(Result.model_validate, found.rows)))
        if self.log and request.log:
            shown = [result.question_id for result in answer.results]
            answer.impression_id = self.log.record_impression(
                request.q, found.rankings, shown, versions=found.versions, wait=False
            )
        return answer

    async def click(self, click: Click) -> bool | None:
        """Whether it counted, or None if the log cannot be written."""
        if self.log is None:
            return False
        ids = click.impression_id, click.question_id
        try:
            task = self._click_threads.submit(self.log.record_click, *ids)
            return await asyncio.wrap_future(task)
        except (OSError, InputError):
            return None

    def health(self) -> Health:
        contents = self.workers.contents
        log_problem = self.log and self.log.problem and "the log cannot be written"
        problems = [problem for problem in (self.workers.problem, log_problem) if problem]
        return Health(
            status="degraded" if problems else "ok",
            problems=problems,
            questions=contents.questions,
            index=contents.generation,
            models=dict(contents.versions),
        )

    def close(self) -> None:
        self.workers.close()
        stop_pool(self._click_threads)
        if self.log:
            self.log.close()
