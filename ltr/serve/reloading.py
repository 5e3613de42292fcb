"""Following a workspace: a new index or model is loaded and warmed before anyone searches it."""

import hashlib
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ltr.errors import InputError
from ltr.index.layout import Layout
from ltr.index.reader import open_index
from ltr.learn.model import BM25, load_model, manifest_path
from ltr.learn.provenance import check_fit
from ltr.learn.ranking import Engine
from ltr.serve.searcher import Searcher
from ltr.workspace import DEFAULT_MODEL, Workspace

# Its own level lets these notes through while those of each search are silenced.
notes = logging.getLogger("ltr.serve")

_SECONDS_BETWEEN_LOOKS = 0.5
_LOOKS_BETWEEN_RETRIES = 20


class Reloader:
    """Without `models`, it serves the default model, or BM25 while there is none."""

    def __init__(self, workspace: Workspace, models: Sequence[str] = ()) -> None:
        if repeated := [name for name in models if models.count(name) > 1]:
            raise InputError(f"the model {repeated[0]!r} is named twice; name each once")
        self._models, self._path = list(models), workspace.path
        self._layout, self._folder = Layout(self._path / "index"), self._path / "models"
        # Only here is an index built. Later the server just reads, and never races a writer.
        for name in self._names(workspace):
            workspace.engine(name)
        self.workspace = Workspace(self._path)  # It follows the data that was last indexed.
        self.refusal: str | None = None
        self._loaded, self.searcher = self._load()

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
            if self._stamps() != self._loaded:
                self._loaded, self.searcher = self._load()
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

    def _names(self, workspace: Workspace) -> list[str]:
        return self._models or [DEFAULT_MODEL if DEFAULT_MODEL in workspace.models() else BM25]

    def _stamps(self) -> dict[str, str]:
        """Digests of the files whose replacement publishes something new; empty if unreadable."""
        paths = {name: manifest_path(self._folder, name) for name in self._names(self.workspace)}
        paths |= {"/index": self._layout.manifest, "/options": self._path / "workspace.json"}
        stamps = {}
        for name, path in paths.items():
            try:
                stamps[name] = hashlib.blake2b(path.read_bytes(), digest_size=4).hexdigest()
            except OSError:
                stamps[name] = ""
        return stamps

    def _load(self) -> tuple[dict[str, str], Searcher]:
        stamps, names = self._stamps(), self._names(self.workspace)
        index = open_index(self._layout.folder)
        synonyms, engines = self.workspace.synonyms(index), {}
        for name in names:
            model = None if name == BM25 else load_model(self._folder, name)
            if model:
                check_fit(model, name, index)
            engines[name] = Engine(index, model, synonyms)
        if self._stamps() != stamps:  # Or clicks would be credited to another version.
            return self._load()
        searcher = Searcher(index, engines, {name: stamps[name] for name in names})
        searcher.warm_up()
        return stamps, searcher
