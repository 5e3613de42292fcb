"""What the page and the API share: the current models, the log, and the threads that search."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import pandas as pd
from fastapi import HTTPException

from ltr.online.live import ExperimentLog
from ltr.retrieve.given import same_queries
from ltr.serve.reloading import Reloader, notes
from ltr.serve.schemas import Click, Health, Rerank, Reranked, Results, Search
from ltr.serve.searcher import ServedModels
from ltr.workspace import Workspace

Answer = TypeVar("Answer")

# A second thread lets searches pass a slow one. More only help if each has a worker to wait for.
_FEWEST_THREADS = 2
MAX_WAITING = 500


class Site:
    def __init__(self, reloader: Reloader, log: ExperimentLog | None) -> None:
        self.reloader, self._log = reloader, log
        self._threads = ThreadPoolExecutor(max(_FEWEST_THREADS, reloader.most_workers))
        self._waiting = 0
        self._log_fails = False

    async def run(self, work: Callable[..., Answer], *arguments: Any) -> Answer:
        """`work` on a search thread, in order of arrival."""
        if self._waiting >= MAX_WAITING:
            raise HTTPException(429, "too many requests wait; try again", {"Retry-After": "1"})
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        finally:
            self._waiting -= 1

    def search(self, request: Search, searcher: ServedModels) -> Results:
        if not request.q.strip():
            return Results(results=[])
        results, rankings = searcher.search(request)
        impression_id = None
        if self._log and request.log:
            shown, record = [result.question_id for result in results], self._log.record_impression
            impression_id = self._write(
                lambda: record(request.q, rankings, shown, versions=searcher.versions)
            )
        return Results(results=results, impression_id=impression_id)

    def click(self, click: Click) -> bool | None:
        """Whether it counted, or None if the log cannot be written."""
        if (log := self._log) is None:
            return False
        return self._write(lambda: log.record_click(click.impression_id, click.question_id))

    def rerank(self, request: Rerank) -> Reranked:
        searcher, listed = self.reloader.searcher, set[str]()
        workspace = Workspace(self.reloader.path)
        if request.query_id and searcher.index.listing_count and workspace.has_data:
            query = pd.DataFrame({"query_id": [request.query_id], "text": [request.q.strip()]})
            listed = same_queries(workspace.data, query)
        return Reranked(results=searcher.rerank(request, listed))

    def health(self) -> Health:
        searcher = self.reloader.searcher
        problems = {
            "the newest index or model was refused, so an older one serves": self.reloader.refusal,
            "the log cannot be written": self._log_fails,
        }
        return Health(
            status="degraded" if any(problems.values()) else "ok",
            problems=[problem for problem, holds in problems.items() if holds],
            questions=searcher.index.size,
            index=searcher.index.generation,
            models=dict(searcher.versions),
        )

    def close(self) -> None:
        self._threads.shutdown()
        if self._log:
            self._log.close()

    def _write(self, record: Callable[[], Answer]) -> Answer | None:
        """A full disk or a damaged log must not take the search down with it."""
        try:
            answer = record()
        except (OSError, ValueError) as error:
            if not self._log_fails:
                notes.warning("Searches and clicks are not being logged: %s", error)
            self._log_fails = True
            return None
        if answer:  # A click that did not count has written nothing.
            self._log_fails = False
        return answer
