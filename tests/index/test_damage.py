"""Each stored file is damaged in turn."""

import os
import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from ltr.data.folder import open_folder
from ltr.errors import DamagedError, InputError
from ltr.index.format.paths import IndexPaths
from ltr.index.reader import open_index
from ltr.index.writing.build import build_index, surviving_manifest
from ltr.index.writing.edits import stored_questions
from tests.index.collection import ENGLISH, build, found, random_questions, rows_of, titles, update


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 2 // 3] ^= 4
    path.write_bytes(content)


def cut(path):
    path.write_bytes(path.read_bytes()[:-3])


def answers(index):
    cache = index.cache("cache", lambda: {"values": np.arange(100)})
    return titles(index), found(index, "wc wd bee"), cache["values"].tolist()


@pytest.fixture
def edited(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr("ltr.index.writing.update._ALWAYS_MERGED", 0)
    build(tmp_path, random_questions(8))
    expected = answers(update(tmp_path, rows_of(new="bee", q1="my own"), ["q2"]))
    shutil.copytree(tmp_path / "index", tmp_path / "backup")
    return tmp_path / "index", open_folder(tmp_path / "data"), expected


def test_damage_to_any_file_is_named_or_harmless_and_a_repair_keeps_the_edits(edited, caplog):
    folder, data, expected = edited
    paths = [path for path in sorted(folder.rglob("*.*")) if path.stat().st_size]
    for number, path in enumerate(paths):
        # The arrays are all guarded in one way, so they take turns at the kinds of harm.
        harms = [flip, cut, os.unlink]
        for harm in [harms[number % 3]] if path.suffix == ".npy" else harms:
            shutil.rmtree(folder)
            shutil.copytree(folder.with_name("backup"), folder)
            harm(path)
            if "derived" not in path.parts:
                with suppress(InputError):
                    assert answers(open_index(folder)) == expected
                    open_index(folder).files.verify()
                    assert "spare" in path.parts
            caplog.clear()
            assert answers(build_index(data, folder, ENGLISH)) == expected
            assert "damaged" in caplog.text or "derived" in path.parts
    assert len(paths) > 70


def test_damage_is_found_whatever_time_the_file_shows(edited):
    folder, *_ = edited
    path = next(folder.glob("generations/*/postings.npy"))
    flip(path)
    os.utime(path, (0, 0))
    with pytest.raises(DamagedError, match="postings"):
        answers(open_index(folder))


def test_without_the_data_arrays_are_repaired_but_lost_text_is_named(edited):
    folder, _, expected = edited
    flip(next(folder.glob("generations/*/df.npy")))
    index = build_index(None, folder, ENGLISH)
    assert answers(index) == expected
    flip(folder / "segments" / index.manifest.segments[0].name)
    with pytest.raises(DamagedError, match="the data that could repair it is gone"):
        build_index(None, folder, ENGLISH)


def test_added_questions_outlast_the_loss_of_every_manifest(edited, caplog):
    folder, data, _ = edited
    for path in [folder / "manifest.json", *folder.glob("spare/*.json")]:
        cut(path)
    assert titles(build_index(data, folder, ENGLISH)).items() > {("new", "bee"), ("q1", "my own")}
    assert "repeat any --remove" in caplog.text


def test_the_questions_can_be_read_from_an_index_that_does_not_open(edited):
    folder, _, (expected, *_) = edited
    cut(folder / "manifest.json")
    cut(folder / "segments" / next(folder.glob("spare/*.arrow")).name)
    manifest = surviving_manifest(paths := IndexPaths(folder))
    questions = pd.concat(stored_questions(paths, manifest, manifest.segments))
    assert dict(zip(questions["question_id"], questions["title"], strict=True)) == expected
