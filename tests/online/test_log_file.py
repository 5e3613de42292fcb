"""The log as a file: copied, deleted, restored, locked, damaged and upgraded."""

import json
import re
import shutil
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest

from ltr.errors import InputError
from ltr.online.live import ExperimentLog, read_impressions
from ltr.online.log import file as log_file

TWO = {"a": ["1", "2"], "b": ["2", "1"]}


def visit(log, query="年金", **options):
    return log.record_click(log.record_impression(query, TWO, ["1", "2"], **options), "2")


def clicks_in(path):
    return sum(len(impression.clicked) for impression in read_impressions(path))


def format_1_log(path, searches):
    """A log as the first release wrote it. While the connection is open, its rows are in -wal."""
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(
        f"""CREATE TABLE impressions (
            number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
            query TEXT NOT NULL, models TEXT NOT NULL, shown TEXT NOT NULL, rankings TEXT NOT NULL);
        CREATE TABLE clicks (
            impression INTEGER NOT NULL REFERENCES impressions, rank INTEGER NOT NULL,
            PRIMARY KEY (impression, rank)) WITHOUT ROWID;
        PRAGMA application_id = {int.from_bytes(b"ltrL")}; PRAGMA user_version = 1;
        PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF"""
    )
    lists = [json.dumps(part) for part in ([["a", ""], ["b", "7"]], ["1", "2"], [*TWO.values()])]
    for number in range(1, searches + 1):
        row = (number, f"id{number}", 1_700_000_000 + number, f"年金 {number}", *lists)
        database.execute("INSERT INTO impressions VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        database.execute("INSERT INTO clicks VALUES (?, 2)", (number,))
    return database


def test_the_one_private_file_holds_every_acknowledged_click(log, tmp_path):
    assert all(visit(log, wait=False) for _ in range(20))
    assert clicks_in(shutil.copy(log.path, tmp_path / "copy")) == 20
    assert list(log.path.parent.iterdir()) == [log.path]
    assert stat.S_IMODE(log.path.stat().st_mode) == 0o600


def test_a_deleted_log_is_started_again(log, caplog):
    before = log.record_impression("q", TWO, ["1"])
    log.path.unlink()
    assert not log.record_click(before, "1")
    assert visit(log)
    assert clicks_in(log.path) == 1
    assert "new log" in caplog.text
    assert stat.S_IMODE(log.path.stat().st_mode) == 0o600


@pytest.mark.parametrize("restore", [shutil.move, lambda old, log: log_file.restore(log, old)])
def test_a_restored_log_is_written_to(log, tmp_path, restore):
    visit(log, "kept")
    shutil.copy(log.path, tmp_path / "backup")
    for _ in range(50):
        visit(log, "lost")
    restore(tmp_path / "backup", log.path)
    assert visit(log, "new")
    assert [found.query for found in read_impressions(log.path)] == ["kept", "new"]


@pytest.mark.parametrize("fate", ["kept", "deleted", "overwritten"])
def test_a_restore_is_safe_from_the_journal_of_a_killed_writer(log, tmp_path, cli, fate):
    visit(log, "kept")
    backup, path = tmp_path / "backup", tmp_path / "killed" / log.path.name
    log_file.back_up(log.path, backup)
    for number in range(30):
        log.record_impression("lost " * 99 + str(number), TWO, ["1"], wait=False)
    log.close()
    path.parent.mkdir()
    with log_file.writing(log.path) as database:  # These copies are what a kill would leave.
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE searches SET record = record || zeroblob(9000)")
        shutil.copy(log.path, path)
        assert Path(shutil.copy(f"{log.path}-journal", path.parent)).read_bytes()[0]
    if fate == "deleted":
        path.unlink()
    if fate == "overwritten":
        path.write_bytes(b"damage" * 999)
    assert cli("log", "--log", path, "--restore", backup).code == 0
    assert list(read_impressions(path)) == list(read_impressions(backup))
    assert not Path(f"{path}-journal").exists() and clicks_in(path) == 1


def test_a_commit_waits_until_the_journals_deletion_is_on_disk(log):
    with log_file.writing(log.path) as database:
        assert database.execute("PRAGMA synchronous").fetchone() == (3,)  # EXTRA


def test_searches_pass_a_write_lock_and_are_written_once_it_is_gone(log, monkeypatch):
    monkeypatch.setattr(log_file, "SECONDS_TO_WAIT", 0.01)
    with closing(sqlite3.connect(log.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        ids = [log.record_impression("q", TWO, ["1"], wait=False) for _ in range(5)]
        with pytest.raises(OSError, match="locked"):
            log.record_click(ids[0], "1")
        while log.problem is None:
            time.sleep(0.01)
    while log.problem:
        time.sleep(0.01)
    assert len(list(read_impressions(log.path))) == 5
    assert log.record_click(ids[0], "1")


def test_a_flipped_bit_is_reported_or_changes_nothing(log, tmp_path):
    for number in range(40):
        visit(log, f"年金 {number}")
    whole, expected, reported = log.path.read_bytes(), list(read_impressions(log.path)), 0
    page_headers = [page + at for page in range(0, len(whole), 4096) for at in range(14)]
    for place in [*page_headers, *range(120), *range(0, len(whole), 53)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        (tmp_path / "copy").write_bytes(damaged)
        try:
            assert list(read_impressions(tmp_path / "copy")) == expected, place
        except InputError as error:
            assert re.fullmatch(r".*copy: .*(damaged|newer ltr).*", str(error))
            reported += 1
    assert reported > 100


def test_format_1_is_read_and_upgraded_with_the_clicks_in_its_wal_file(tmp_path):
    path = tmp_path / "killed" / "live.db"
    (tmp_path / "serving").mkdir()
    with closing(format_1_log(tmp_path / "serving" / "live.db", 141)):
        shutil.copytree(tmp_path / "serving", path.parent)
    assert "年金".encode() not in path.read_bytes()
    before = list(read_impressions(path))
    assert [found.clicked_ranks for found in before] == [[2]] * 141
    assert before[0][:5] == (
        1_700_000_001,
        "年金 1",
        (("a", ""), ("b", "7")),
        ["1", "2"],
        [*TWO.values()],
    )
    with ExperimentLog(path) as log:
        assert list(read_impressions(path)) == before
        assert (log.record_click("id5", "2"), log.record_click("id5", "1")) == (False, True)
    assert list(path.parent.iterdir()) == [path]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("shown", ['\'["1", {2"]\'', "CAST(x'5bff5d' AS TEXT)"])
def test_a_damaged_row_of_format_1_is_reported_before_and_after_the_upgrade(tmp_path, shown):
    path = tmp_path / "live.db"
    with closing(format_1_log(path, 3)) as database:
        database.execute(f"UPDATE impressions SET shown = {shown} WHERE number = 2")
    for _ in range(2):
        with pytest.raises(InputError, match=r"row 2 .* damaged"):
            clicks_in(path)
        with ExperimentLog(path) as log:
            assert visit(log)
