"""Following a workspace: a new index or model is loaded and warmed before anyone searches it."""

import gc
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ltr.compiled import cores
from ltr.errors import InputError
from ltr.serve.loading import load_searcher, names_to_serve, read_stamps
from ltr.serve.workers import Workers
from ltr.workspace import Workspace

# Its own level lets these notes through while those of each search are silenced.
notes = logging.getLogger("ltr.serve")

# Each worker costs seconds at the start and some hundred MB, which a small site does not need.
_QUESTIONS_FOR_WORKERS = 100_000
_MOST_WORKERS = 4
_SECONDS_BETWEEN_LOOKS = 0.5
_LOOKS_BETWEEN_RETRIES = 20


class Reloader:
    """`searcher` is always whole and warm. `refusal` says why a newer one is not being served."""

    def __init__(
        self, workspace: Workspace, models: Sequence[str] = (), workers: int | None = None
    ) -> None:
        if repeated := [name for name in models if models.count(name) > 1]:
            raise InputError(f"the model {repeated[0]!r} is named twice; name each once")
        # Only here is an index built. Later the server just reads, and never races a writer.
        for name in names_to_serve(workspace.path, models):
            workspace.engine(name)
        self.path, self._models = workspace.path, list(models)
        spread = min(cores(), _MOST_WORKERS) if cores() > 1 else 0
        self.most_workers = spread if workers is None else workers
        self._questions_for_workers = _QUESTIONS_FOR_WORKERS if workers is None else 0
        self.refusal: str | None = None
        self._load()

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._watch, args=[stop], daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _watch(self, stop: threading.Event) -> None:
        refused, looks = None, 0
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            stamps, looks = self._stamps(), looks + 1
            # A refused one is tried again now and then: a copy may only have been under way.
            if stamps != refused or looks % _LOOKS_BETWEEN_RETRIES == 0:
                self.refresh()
                refused = stamps if self.refusal else None

    def refresh(self) -> None:
        """Swap in what the workspace holds now, unless it is unchanged or cannot be served."""
        try:
            if self._stamps() != self._loaded or (self._workers and not self._workers.are_alive):
                self._load()
                gc.collect()  # A refused request's traceback may hold the old workers and index.
                notes.info("Now serving %s.", self)
            self.refusal = None
        except Exception as error:  # A user's feature group may raise anything.
            if self.refusal != repr(error):
                notes.warning("Still serving %s, because: %s", self, error)
            self.refusal = repr(error)

    def __str__(self) -> str:
        searcher = self.searcher
        names = [f"{name} ({v})" if v else name for name, v in searcher.versions.items()]
        models = f"a live experiment of {', '.join(names)}" if searcher.is_experiment else names[0]
        return f"{searcher.index.size:,} questions with {models}"

    def _stamps(self) -> list[object]:
        return read_stamps(self.path, self._models)

    def _load(self) -> None:
        stamps, workers = None, None
        # If a writer came in between, the processes or the logged versions could disagree.
        while stamps != (stamps := self._stamps()):
            searcher, workers = load_searcher(self.path, self._models), None
            if self.most_workers and searcher.index.size >= self._questions_for_workers:
                workers = Workers(self.path, self._models, self.most_workers)
                searcher.elsewhere = workers.search
        self._loaded, self._workers, self.searcher = stamps, workers, searcher
