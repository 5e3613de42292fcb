"""Caches of what is computed from an index."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from ltr.errors import InputError
from ltr.index.format.paths import IndexPaths, Manifest
from ltr.storage import Array, Arrays, cached_arrays, discard, read_arrays, read_only

# A lasting cache that spells out terms lists their keys under this name.
SPELLED_TERMS = "spelled_terms"


class _Shelf:
    """Caches in memory. Each is built once, even if several threads ask for it."""

    def __init__(self) -> None:
        self._ready: dict[str, Arrays] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, name: str, load: Callable[[], Arrays]) -> Arrays:
        if name not in self._ready:
            with self._locks.setdefault(name, threading.Lock()):
                if name not in self._ready:
                    self._ready[name] = load()
        return self._ready[name]


# A server's next index takes over the lasting caches of the last, even if they have left the disk.
_lasting = WeakValueDictionary[Path, _Shelf]()


class Caches:
    """Called as `index.cache(name, build)`."""

    def __init__(self, paths: IndexPaths, manifest: Manifest) -> None:
        self._paths, self._manifest, self._own = paths, manifest, _Shelf()
        self._lasting = _lasting.setdefault(paths.caches / manifest.merged, _Shelf())

    def __call__(
        self,
        name: str,
        build: Callable[[], Arrays],
        *,
        version: int = 1,
        lasting: bool = False,
        is_quick: bool = False,
    ) -> Arrays:
        """Read-only arrays that `build` computes from the index once, and that are kept on disk.

        Raise `version` when their meaning changes. They are built again after each update, unless
        they are `lasting`. Those are kept until the next merge, so they must name terms and
        questions by their keys, and must hold no text but that of their `SPELLED_TERMS`.
        Set `is_quick` if building them takes no longer than writing them. They are then not
        written while updates are pending, since the next update would make them useless.
        """
        name, manifest = f"{name}-v{version}", self._manifest

        def load() -> Arrays:
            if is_quick and manifest.pending:
                return {key: read_only(array) for key, array in build().items()}
            folder = self._paths.caches / (manifest.merged if lasting else manifest.state) / name
            return cached_arrays(folder, build, self.may_store)

        return (self._lasting if lasting else self._own).get(name, load)

    def may_store(self) -> bool:
        """False once a removal has deleted this reader's files, whose text must not come back."""
        return self._paths.spare_manifest(self._manifest).exists()

    def forget_words(self, are_in_use: Callable[[Array], Array]) -> None:
        """Delete the lasting caches that spell out a term that no question has any more."""
        for path in (self._paths.caches / self._manifest.merged).glob(f"*/*/{SPELLED_TERMS}.*"):
            with suppress(InputError, OSError):
                if are_in_use(read_arrays(path.parent)[SPELLED_TERMS]).all():
                    continue
            with suppress(FileNotFoundError):
                discard(path.parent)
