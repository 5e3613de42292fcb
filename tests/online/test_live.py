import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from ltr.errors import InputError
from ltr.online.live import ExperimentLog, new_impression_id, read_impressions, read_live_log
from ltr.online.log.live_results import analyse_live_log
from ltr.online.multileaving import MultileavedList

TWO = {"a": ["1", "2"], "b": ["2", "1"]}


def test_the_log_gives_exactly_the_credits_of_the_full_rankings(log, plain_ppm):
    random, expected = np.random.default_rng(0), np.zeros(3)
    for seed in range(150):
        rankings = {
            name: [str(q) for q in random.permutation(30)[: random.integers(1, 30)]]
            for name in "cab"
        }
        shown = MultileavedList(rankings, length=(10, 4)[seed % 2], seed=seed).question_ids
        impression = log.record_impression(f"query {seed % 7}", rankings, shown)
        clicked = [question for question in shown if random.random() < 0.2]
        assert all(log.record_click(impression, question) for question in clicked)
        expected += plain_ppm.credits(list(rankings.values()), shown, clicked)
    (found,) = analyse_live_log(log.path).experiments
    assert found.credits == pytest.approx(dict(zip("cab", expected, strict=True)))
    assert (found.phases[0].impressions, found.phases[0].queries) == (150, 7)


def test_repeated_and_invented_clicks_do_not_count(log):
    impression = log.record_impression("年金", TWO, ["2", "1"])
    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(lambda _: log.record_click(impression, "1"), range(20))) == 1
    assert not log.record_click(impression, "3")
    assert not log.record_click("1", "2")
    assert not log.record_click("\ud800", "2")
    assert read_live_log(log.path)[1]["clicked"].tolist() == [False, True]


def test_a_list_that_ppm_cannot_have_made_is_refused(log):
    for shown in (["3"], ["1", "1"]):
        with pytest.raises(InputError):
            log.record_impression("q", TWO, shown)


def test_training_frames_and_query_lists(log):
    log.record_click(log.record_impression(" 年金　手続き", {"bm25": ["007", "2"]}, ["007"]), "007")
    log.record_impression("年金 手続き", {"bm25": ["2"]}, ["2"])
    log.record_impression("null", {"bm25": ["2"]}, ["2"])
    log.record_impression("ぬ\ud800", {"bm25": []}, [])
    queries, clicks = read_live_log(log.path)
    assert queries["text"].tolist() == ["年金 手続き", "null"]
    assert queries["before"].isna().all()
    assert clicks.merge(queries)[
        ["text", "question_id", "rank", "clicked"]
    ].to_numpy().tolist() == [
        ["年金 手続き", "007", 1, True],
        ["年金 手続き", "2", 1, False],
        ["null", "2", 1, False],
    ]
    results = analyse_live_log(log.path)
    assert results.experiments == []
    assert {name: rows["query"].tolist() for name, rows in results.query_lists().items()} == {
        "frequent": ["年金 手続き", "null", "ぬ?"],
        "no_hit": ["ぬ?"],
        "no_click": ["null"],
    }


def test_more_results_extend_one_search_and_keep_what_was_read(log):
    random, search = np.random.default_rng(0), new_impression_id()
    rankings = {name: [str(q) for q in random.permutation(50)] for name in "abc"}
    pages = [MultileavedList(rankings, length=n, seed=search).question_ids for n in (10, 30, 10)]
    assert pages[0] == pages[1][:10] == pages[2]
    for page in pages:
        log.record_impression("q", rankings, page, impression_id=search)
        log.record_click(search, page[-1])
    log.record_impression("q", {"a": ["new"]}, ["new"], impression_id=search)
    assert log.record_click(search, "new")
    (found,) = read_impressions(log.path)
    assert (found.shown, found.clicked_ranks, found.unranked) == (pages[1], [10, 30], ["new"])


def test_pinned_results_earn_no_credit_and_teach_nothing(log):
    impression = log.record_impression("q", TWO, ["1", "2"], pinned=["9"])
    assert log.record_click(impression, "9")
    results = analyse_live_log(log.path)
    assert results.experiments[0].credits == {"a": 0, "b": 0}
    assert results.totals()["clicks"] == 1
    assert read_live_log(log.path)[1].empty


def test_an_empty_log_has_empty_frames_and_no_results(log):
    assert [len(frame) for frame in read_live_log(log.path)] == [0, 0]
    with pytest.raises(InputError, match="no search yet"):
        analyse_live_log(log.path)


def test_sets_of_models_are_never_pooled(log):
    for rankings, versions in (
        (TWO, None),
        (TWO | {"c": ["1"]}, None),
        (TWO, {"b": "2"}),
        (TWO, None),
    ):
        log.record_click(log.record_impression("q", rankings, ["1", "2"], versions=versions), "1")
    found = analyse_live_log(log.path).experiments
    assert [(e.phases[0].impressions, e.credits) for e in found] == [
        (2, {"a": 2, "b": -2}),
        (1, {"a": 1, "b": -1}),
        (1, {"a": 1, "b": -1, "c": 1}),
    ]


def test_acknowledged_clicks_survive_a_kill(tmp_path):
    program = """
import sys
import time
from ltr.online.live import ExperimentLog
log = ExperimentLog(sys.argv[1])
while True:
    print(log.record_click(log.record_impression("q", {"a": ["1"]}, ["1"]), "1"), flush=True)
"""
    with subprocess.Popen(
        [sys.executable, "-c", program, tmp_path / "live.db"], stdout=subprocess.PIPE
    ) as server:
        answers = [server.stdout.readline() for _ in range(300)]
        server.kill()
        answers += server.stdout.readlines()
    assert (
        read_live_log(tmp_path / "live.db")[1]["clicked"].sum() >= answers.count(b"True\n") >= 300
    )
    ExperimentLog(tmp_path / "live.db").close()


def test_other_files_and_newer_logs_are_refused_and_left_alone(tmp_path, log):
    (tmp_path / "text").write_text("not a database\n" * 20)
    for path, statement in (
        (tmp_path / "other", "CREATE TABLE t (a)"),
        (log.path, "PRAGMA user_version = 99"),
    ):
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    for path, words in (
        (tmp_path / "text", "not a log"),
        (tmp_path / "other", "not a log"),
        (log.path, "newer"),
    ):
        before = path.read_bytes()
        for use in (ExperimentLog, read_live_log):
            with pytest.raises(InputError, match=words):
                use(path)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="no such log"):
        read_live_log(tmp_path / "absent")


def test_a_burst_of_searches_shares_writes_and_none_is_left_waiting(log, monkeypatch):
    writes, flush = [], log.flush
    monkeypatch.setattr(log, "flush", lambda: writes.append(flush()))
    ids = [log.record_impression(f"q{n}", {"a": ["x"]}, ["x"], wait=False) for n in range(200)]
    deadline = time.monotonic() + 30
    while len(list(read_impressions(log.path))) < len(ids) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(list(read_impressions(log.path))) == len(ids)
    assert len(writes) < len(ids) / 4
    waiting = log.record_impression("last", {"a": ["x"]}, ["x"], wait=False)
    assert log.record_click(waiting, "x")
