"""A real Dask cluster of two processes on loopback."""

import os
import signal
import socket
import sys
import time

import pytest

from ltr import parallel
from ltr.errors import InputError
from ltr.index.writing.build import build_index
from ltr.text.analyser import AnalyserSettings
from tests.index.collection import ENGLISH, files_of, in_batches, random_questions, write_questions

distributed = pytest.importorskip("distributed")
JAPANESE = AnalyserSettings("ja")


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    # Without a dashboard the scheduler still serves a few routes, by default on every interface.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", scheduler_kwargs=scheduler, **options) as local:
        yield local


@pytest.fixture
def data(tmp_path):
    rows = [row | {"title": f"厚生年金の{n}番"} for n, row in enumerate(random_questions(240))]
    return in_batches(write_questions(tmp_path / "data", rows), 10)


@pytest.fixture
def single_machine(data, tmp_path, monkeypatch):
    monkeypatch.setenv("LTR_THREADS", "1")
    return files_of(build_index(data, tmp_path / "local", JAPANESE).folder)


def interrupt(data, at, event):
    batches = data.question_batches

    def interrupted():
        for number, batch in enumerate(batches()):
            if number == at:
                data.question_batches = batches
                event()
            yield batch

    data.question_batches = interrupted


def test_an_interrupted_cluster_build_resumes_and_equals_one_machines(
    cluster, data, single_machine, tmp_path
):
    def stop():
        raise KeyboardInterrupt

    folder, address = tmp_path / "index", cluster.scheduler_address
    interrupt(data, 22, stop)
    with pytest.raises(KeyboardInterrupt):
        build_index(data, folder, JAPANESE, scheduler=address)
    finished = {path: path.stat().st_ino for path in folder.glob("segments/*.arrow")}
    build_index(data, folder, JAPANESE, scheduler=address)
    assert len(finished) >= 8
    assert finished == {path: path.stat().st_ino for path in finished}
    assert files_of(folder) == single_machine


def test_workers_that_cannot_see_the_index_are_refused(cluster, data, tmp_path):
    index = build_index(data, tmp_path / "index", ENGLISH)
    index.folder.rename(tmp_path / "elsewhere")
    with pytest.raises(InputError, match=r"cannot load the work .* under the same path"):
        list(parallel.map_tasks(repr, [index], scheduler=cluster.scheduler_address))


def test_a_worker_killed_midway_changes_nothing(cluster, data, single_machine, tmp_path):
    victim = next(iter(cluster.workers.values()))
    state, pid = cluster.scheduler.workers[victim.worker_address], victim.pid
    lost = []

    def kill():
        deadline = time.monotonic() + 60
        while not state.processing and time.monotonic() < deadline:
            time.sleep(0.01)
        lost.extend(state.processing)
        os.kill(pid, signal.SIGKILL)

    os.kill(pid, signal.SIGSTOP)  # So that it dies with unfinished work.
    killer = parallel.start_thread(kill)  # The build may wait for that work at any point.
    build_index(data, tmp_path / "index", JAPANESE, scheduler=cluster.scheduler_address)
    killer.join()
    assert lost
    assert files_of(tmp_path / "index") == single_machine


def test_a_missing_scheduler_or_extra_is_named(data, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            build_index(data, tmp_path / "index", ENGLISH, scheduler=address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match=r"\[cluster\]"):
            build_index(data, tmp_path / "index", ENGLISH, scheduler=address)
    assert not (tmp_path / "index").exists()
