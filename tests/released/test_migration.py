"""The migration from format 1 survives crashes and damage."""

import contextlib
import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import ltr
from ltr.index.reader import open_index
from ltr.learn.models.store import ModelStore
from ltr.migration import migrate
from tests.index.collection import files_of

WORKSPACE = Path(".ltr")


@pytest.fixture
def plain_project(project, monkeypatch):
    """Without the user dictionary, which takes seconds to compile."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for name, key in (("index/manifest.json", "settings"), ("workspace.json", "options")):
        content = json.loads((WORKSPACE / name).read_text())
        content[key]["user_dictionary"] = None
        (WORKSPACE / name).write_text(json.dumps(content, indent=1))
    return project


def assert_edits_are_kept(index):
    assert (index.docs_of(["added", "q069", "q155"]) >= 0).tolist() == [True, False, False]
    assert index.size == len(set(index.question_ids(np.arange(index.size)))) == 300


def test_a_crash_at_any_step_is_made_good_by_the_next_command(plain_project, monkeypatch):
    def crashing(call):
        def step(*arguments, **options):
            call(*arguments, **options)
            if (name := Path(arguments[1]).name) not in crashed_at and name[0] != ".":
                crashed_at.append(name)
                raise KeyboardInterrupt

        return step

    crashed_at, shown = [], None
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", crashing(os.rename))
        patch.setattr(os, "replace", crashing(os.replace))
        while shown != len(crashed_at):
            shown = len(crashed_at)
            with contextlib.suppress(KeyboardInterrupt):
                migrate(WORKSPACE)
    assert {"index.format-1", "manifest.json", "default.json", "workspace.json"} < set(crashed_at)
    assert_edits_are_kept(open_index(WORKSPACE / "index"))
    store = ModelStore(WORKSPACE / "models")
    assert all(store.load(name).rankers for name in plain_project["ndcg@10"])
    assert not (WORKSPACE / "index.format-1").exists()
    assert len(list(WORKSPACE.glob("models/*/"))) == len(store.names())
    finished = files_of(WORKSPACE)
    migrate(WORKSPACE)
    assert files_of(WORKSPACE) == finished


def test_a_damaged_segment_is_read_from_the_data_again(plain_project):
    manifest = json.loads((WORKSPACE / "index/manifest.json").read_text())
    (WORKSPACE / f"index/segments/{manifest['data_segments'][0]}.arrow").write_bytes(b"")
    assert_edits_are_kept(ltr.Workspace().current_index())


def test_a_backup_of_the_release_can_be_copied_over_a_migrated_workspace(plain_project):
    shutil.copytree(WORKSPACE, "backup")
    ltr.Workspace().update(remove=["added"])
    shutil.copytree("backup", WORKSPACE, dirs_exist_ok=True)
    assert_edits_are_kept(ltr.Workspace().current_index())


def test_drafts_are_dropped_even_if_the_data_is_gone(plain_project):
    for path in WORKSPACE.glob("index/segments/*"):
        row = pa.ipc.open_file(path.read_bytes()).get_batch(0)
        ids = row["question_id"].values.to_pylist()
        statuses = [["下書き" if key in ("q001", "added") else "" for key in ids]]
        columns = {name: row[name] for name in row.schema.names}
        row = pa.record_batch(columns | {"status": pa.array(statuses, row["status"].type)})
        with pa.ipc.new_file(path, row.schema) as writer:
            writer.write_batch(row)
    shutil.rmtree("data")
    index = ltr.Workspace().current_index()
    assert (index.size, index.docs_of(["q001", "added"]).tolist()) == (298, [-1, -1])


@pytest.mark.parametrize("full", ["segments", "models"])
def test_a_full_disk_is_named_and_the_next_command_finishes(plain_project, cli, monkeypatch, full):
    def fsync(descriptor):
        if any(
            (WORKSPACE / "index" if full == "segments" else WORKSPACE).glob(f"{full}/.staging*")
        ):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        done = cli("index")
    assert done.code == 2 and "free some disk space" in done.err and "damaged" not in done.err
    migrate(WORKSPACE)
    assert_edits_are_kept(open_index(WORKSPACE / "index"))
    assert ModelStore(WORKSPACE / "models").load("default").rankers
