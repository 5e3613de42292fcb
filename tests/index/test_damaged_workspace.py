"""Each file of a trained workspace is damaged in turn; `test_damage` covers the merged arrays."""

import os
import shutil
from contextlib import suppress

import pytest

import ltr
from ltr.errors import InputError
from tests.index.test_damage import flip

QUERY = "こくみんねんきん ごみ袋の出し方"


@pytest.fixture
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    return shutil.copytree(trained.path, tmp_path / "workspace")


def test_damage_is_refused_or_changes_no_ranking(folder, trained):
    def ranking():
        return ltr.Workspace(folder).search(QUERY)[["question_id", "score"]].to_dict()

    ltr.Workspace(folder, trained.data.path).index()
    expected, refused = ranking(), set()
    files = [path for path in sorted(folder.rglob("*.*")) if path.is_file() and path.stat().st_size]
    for path in (path for path in files if "generations" not in path.parts and path.exists()):
        whole = path.read_bytes()
        flip(path)
        refused.add(path)
        with suppress(InputError):
            assert ranking() == expected, path
            refused.remove(path)
        if path.exists():  # A damaged cache has been replaced by a new one.
            path.write_bytes(whole)
    assert {path.relative_to(folder).parts[0] for path in refused} == {
        "index",
        "models",
        "workspace.json",
    }
    assert not any("derived" in path.parts for path in refused)
