"""Kills, a full disk and a second writer, with real processes."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from ltr.data.folder import open_folder
from ltr.errors import InputError
from ltr.index.format.paths import IndexPaths, writing
from ltr.index.reader import open_index
from ltr.index.scoring.search import top_k
from ltr.index.writing.build import build_index
from ltr.index.writing.update import update_index
from tests.index.collection import (
    ENGLISH,
    build,
    files_of,
    found,
    in_batches,
    random_questions,
    titles,
    write_questions,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses fork and POSIX signals")

PRELUDE = """
import os, signal, sys, time
from pathlib import Path
from tests.index.collection import *
from ltr.index.writing.build import *
root = Path(sys.argv[1])
data, folder = open_folder(root / "data"), root / "index"
"""


@pytest.fixture
def start(tmp_path):
    """Runs a script, which has no main guard, beside the test."""
    started = []

    def run(script):
        path = tmp_path / f"script{len(started)}.py"
        path.write_text(PRELUDE + script)
        environment = os.environ | {
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "LTR_THREADS": "2",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, path, tmp_path]
        started.append(subprocess.Popen(command, env=environment, **pipes))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def usable_size(folder):
    index = open_index(folder)
    docs, _ = top_k(index, [0], [1], 3)
    assert len(docs) == 3
    return len(index.questions(np.arange(index.size)))


def test_a_kill_at_every_step_leaves_the_old_index_or_the_new(tmp_path, start):
    build(tmp_path, random_questions(10))
    write_questions(tmp_path / "data", random_questions(20))
    # Each fork is killed at its nth change to the file system.
    writer = start("""
import shutil
build_index(data, root / "warm", ENGLISH)
shutil.copytree(folder, root / "old")
for line in sys.stdin:
    shutil.rmtree(folder)
    shutil.copytree(root / "old", folder)
    if not (child := os.fork()):
        steps = iter(range(int(line), -1, -1))
        def fatal(call):
            return lambda *a, **k: call(*a, **k) if next(steps) else os.kill(os.getpid(), 9)
        os.rename, os.replace, os.rmdir = map(fatal, (os.rename, os.replace, os.rmdir))
        os.mkdir = fatal(os.mkdir)
        os.fsync, os.unlink = lambda _: None, fatal(os.unlink)
        build_index(data, folder, ENGLISH)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
""")
    sizes = []
    for step in itertools.count(0, 4):
        print(step, file=writer.stdin, flush=True)
        code = int(writer.stdout.readline())
        sizes.append(usable_size(tmp_path / "index"))
        build_index(open_folder(tmp_path / "data"), tmp_path / "index", ENGLISH)
        assert files_of(tmp_path / "index") == files_of(tmp_path / "warm")
        if code == 0:
            break
        assert code == -signal.SIGKILL
    assert sizes == sorted(sizes)
    assert sizes.count(10) > 3 < sizes.count(20)


def test_a_killed_build_takes_its_workers_along_and_resumes(tmp_path, start, monkeypatch):
    data = in_batches(write_questions(tmp_path / "data", random_questions(300)), 10)
    writer = start("""
batches = in_batches(data, 10).question_batches
def stalling():
    for number, batch in enumerate(batches()):
        if number == 22:
            print("stalled", flush=True)
            time.sleep(600)
        yield batch
data.question_batches = stalling
build_index(data, folder, ENGLISH)
""")
    assert writer.stdout.readline() == "stalled\n"
    with pytest.raises(TimeoutError), writing(IndexPaths(tmp_path / "index"), wait=False):
        pass
    assert len(psutil.Process(writer.pid).children()) >= 2
    writer.kill()
    writer.communicate(timeout=60)  # The workers share its output, so this waits for them too.
    with pytest.raises(InputError, match="no index yet"):
        open_index(tmp_path / "index")

    finished = {path: path.stat().st_ino for path in tmp_path.glob("index/segments/*.arrow")}
    monkeypatch.setenv("LTR_THREADS", "1")
    build_index(data, tmp_path / "index", ENGLISH)
    assert len(finished) >= 8
    assert finished == {path: path.stat().st_ino for path in finished}
    build_index(data, tmp_path / "fresh", ENGLISH)
    assert files_of(tmp_path / "index") == files_of(tmp_path / "fresh")


def test_a_killed_worker_is_named(tmp_path, start):
    write_questions(tmp_path / "data", random_questions(1))
    writer = start("""
from ltr.parallel import task_pool
try:
    with task_pool(None, processes=True) as (workers, _):
        workers.submit(os._exit, 1).result()
except OSError as error:
    print(error)
""")
    assert "a worker process was killed" in writer.communicate()[0]


def test_a_full_disk_leaves_the_last_index(tmp_path, start):
    build(tmp_path, random_questions(10))
    write_questions(tmp_path / "data", random_questions(300))
    # A limit on file size fails writes as a full disk does: first in a segment, then in the merge.
    writer = start("""
import resource
build_index(data, root / "warm", ENGLISH)
def fail():
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        build_index(data, folder, ENGLISH)
    except InputError as error:
        print(error)
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
limit = 1000
fail()
for segment in root.glob("warm/segments/*"):
    segment.rename(folder / "segments" / segment.name)
for limit in (1000, 4000):
    fail()
""")
    messages = writer.communicate()[0].splitlines()
    assert ["free some disk space" in message for message in messages] == [True] * 3
    assert usable_size(tmp_path / "index") == 10
    assert not list(tmp_path.glob("index/**/.staging-*"))


def test_readers_see_only_whole_generations_while_another_process_writes(tmp_path, start):
    build(tmp_path, random_questions(40))
    first = open_index(tmp_path / "index")
    writer = start("""
for number in range(8):
    update_index(folder, remove=[f"q{2 * number}", f"q{2 * number + 1}"])
""")
    sizes = []
    while writer.poll() is None:
        sizes.append(usable_size(tmp_path / "index"))
        time.sleep(0.03)
    assert writer.returncode == 0
    assert sizes == sorted(sizes, reverse=True)
    assert {*sizes} <= {*range(24, 41, 2)}
    assert len(first.questions(np.arange(40))) == 40
    assert update_index(tmp_path / "index").size == 24


def test_a_backup_copied_over_a_reader_does_not_change_its_results(tmp_path):
    build(tmp_path, random_questions(40))
    shutil.copytree(tmp_path / "index", tmp_path / "backup")
    reader = update_index(tmp_path / "index", remove=["q1", "q2"])
    before = found(reader, "wc wd"), titles(reader)
    shutil.copytree(tmp_path / "backup", tmp_path / "index", dirs_exist_ok=True)
    assert (found(reader, "wc wd"), titles(reader)) == before
    assert usable_size(tmp_path / "index") == 40


def test_writers_wait_their_turn(tmp_path, start):
    build(tmp_path, random_questions(10))
    script = """
print(flush=True)
update(root, rows_of(**{f"p{os.getpid()}": "fox"}))
"""
    with writing(IndexPaths(tmp_path / "index")):
        writers = [start(script) for _ in range(3)]
        assert [writer.stdout.readline() for writer in writers] == ["\n"] * 3
        assert update_index(tmp_path / "index", remove=["q1"]).size == 9
    assert [writer.wait() for writer in writers] == [0] * 3
    assert len(found(open_index(tmp_path / "index"), "fox")) == 3
