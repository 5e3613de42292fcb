"""Reading a workspace's current index and models, without ever writing an index."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from ltr.index.layout import Layout
from ltr.index.reader import open_index
from ltr.learn.model import BM25, load_model, manifest_path, model_names
from ltr.learn.provenance import check_fit
from ltr.search.searcher import Searcher
from ltr.serve.searcher import ServedModels
from ltr.workspace import DEFAULT_MODEL, Workspace


def names_to_serve(workspace: Path, models: Sequence[str]) -> list[str]:
    """Without `models`, the default model, or BM25 while there is none."""
    is_trained = DEFAULT_MODEL in model_names(workspace / "models")
    return list(models) or [DEFAULT_MODEL if is_trained else BM25]


def read_stamps(workspace: Path, models: Sequence[str]) -> list[object]:
    """What changes whenever a new index, synonym list or one of these models is published."""
    manifests = Layout(workspace / "index").manifest, workspace / "workspace.json"
    return [*map(_digest, manifests), _versions(workspace, models)]


def load_searcher(workspace: Path, models: Sequence[str]) -> ServedModels:
    index, versions = open_index(workspace / "index"), _versions(workspace, models)
    synonyms, engines = Workspace(workspace).synonyms(index), {}
    for name in versions:
        model = None if name == BM25 else load_model(workspace / "models", name)
        if model:
            check_fit(model, name, index)
        engines[name] = Searcher(index, model, synonyms)
    searcher = ServedModels(index, engines, versions)
    searcher.warm_up()
    return searcher


def _versions(workspace: Path, models: Sequence[str]) -> dict[str, str]:
    """A new index is no new version, so an experiment outlasts updates to the questions."""
    names = names_to_serve(workspace, models)
    return {name: _digest(manifest_path(workspace / "models", name)) for name in names}


def _digest(path: Path) -> str:
    try:
        return hashlib.blake2b(path.read_bytes(), digest_size=4).hexdigest()
    except OSError:  # BM25 has no file, and the loss of another is told on loading.
        return ""
