import html
import json
import re
import shlex
import sqlite3
import stat
import threading
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

import ltr
from ltr.online.live import ExperimentLog, read_impressions
from ltr.online.log import file as log_file
from ltr.online.log.file import Impression

SECRET, SCRIPT = "山田太郎の住所", "<script>alert(1)</script>"
LOG = Path(".ltr/clicks.sqlite")


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """A log with 40 searches on 1 March, 6 on 1 April and 3 on 2 April."""
    monkeypatch.chdir(tmp_path)

    searches = [
        *[("03-01 23:59:59", f"{SECRET} {n}", ["dog", "cat"], ["dog"], "good") for n in range(40)],
        *[("04-01 00:00", "犬", ["dog", "tax"], ["dog"], "good")] * 5,
        ("04-01 12:00", SCRIPT, [], [], "none"),
        *[
            ("04-02 23:59", q, ["tax"], [], "weak")
            for q in ("ドローン", "ドローン", "どろーん 許可")
        ],
    ]
    with ExperimentLog(LOG) as log:
        with log_file.writing(LOG) as database:
            for number, (day, query, shown, clicked, match) in enumerate(searches):
                time = int(datetime.fromisoformat(f"2024-{day}").timestamp())
                search = Impression(time, query, (("bm25", ""),), shown, (), clicked, match)
                log_file.store(database, str(number), search)
        yield log


def counts(cli, *options):
    found = json.loads(cli("log", "--json", *options).out)
    return found["searches"], found["clicks"], found["no_hit"], found["weak"]


def test_the_summary_and_its_date_range(cli):
    assert "2024-03-01 to 2024-04-02: 49. Clicks: 45." in cli("log").out
    assert counts(cli) == (49, 45, 1, 3)
    assert counts(cli, "--since", "2024-04-01") == (9, 5, 1, 3)
    assert counts(cli, "--since", "2024/4/1", "--until", "2024-04-01") == (6, 5, 1, 0)
    assert "no searches" in cli("log", "--since", "2030-01-01").out


def test_the_page_is_in_the_sites_language_and_names_questions_by_title(cli):
    Path("data").mkdir()
    Path("data/faq.csv").write_text(
        "id,title,answer\ndog,犬の登録をしたい,窓口へ\ntax,税金の払い方,銀行で\n", "utf-8"
    )
    ltr.Workspace(".ltr", "data").index()
    assert cli("log", "--report", "ja.html").code == 0
    assert cli("log", "--report", "en.html", "--language", "en").code == 0
    for name, heading in (("ja", "追加するとよい FAQ"), ("en", "FAQs to add")):
        page = Path(f"{name}.html").read_text("utf-8")
        for words in (heading, "どろーん 許可", "犬の登録をしたい", "&lt;script&gt;"):
            assert words in page
        assert f'lang="{name}"' in page and "<script" not in page
    # The question "cat" was never opened either, but it has left the collection.
    assert json.loads(cli("log", "--json").out)["never_opened"] == {"tax": 8}


def test_the_line_and_the_command_of_the_report_settle_its_suggestion(cli, log):
    Path("faq.csv").write_text("id,title,answer\ndog,犬の登録,窓口へ\ntax,税金,銀行で\n", "utf-8")
    Path("my words.txt").write_text("税金,租税\n", "utf-8")
    ltr.Workspace(".ltr", "faq.csv", synonyms="my words.txt").index()
    for _ in range(3):
        log.record_impression("ワンコロ", {"bm25": []}, [], missing_words=["ワンコロ"])
        log.record_click(log.record_impression("犬", {"bm25": ["dog"]}, ["dog"]), "dog")
    period = "--since", "2025-01-01"
    (topic,) = json.loads(cli("log", "--json", *period).out)["synonyms_to_add"]
    cli("log", "--report", "report.html", *period)
    page = html.unescape(Path("report.html").read_text("utf-8"))
    assert topic["line"] == "ワンコロ,犬" and topic["line"] in page
    Path("my words.txt").write_text(f"税金,租税\n{topic['line']}\n", "utf-8")
    assert cli(*shlex.split(re.search("ltr (index --synonyms [^<]*)", page)[1])).code == 0
    after = json.loads(cli("log", "--json", *period).out)
    assert after["not_found"] and not after["synonyms_to_add"] and not after["questions_to_add"]


def test_a_question_that_has_left_the_collection_is_marked_deleted(cli):
    assert "(deleted)" not in cli("log").out  # Without an index, nothing is known to be deleted.
    Path("data").mkdir()
    Path("data/faq.csv").write_text("id,title,answer\ntax,税金の払い方,銀行で\n", "utf-8")
    ltr.Workspace(".ltr", "data").index()
    assert "dog (deleted)" in cli("log").out
    assert "dog (削除済み)" in cli("log", "--language", "ja").out


def test_the_report_is_written_though_the_encoder_is_out_of_reach(cli, monkeypatch):
    def fail(*_, **__):
        raise ltr.InputError("cannot get the encoder")

    Path("faq.csv").write_text("id,title,answer\ntax,税金の払い方,銀行で\n", "utf-8")
    ltr.Workspace(".ltr", "faq.csv").index()
    monkeypatch.setattr(ltr.Searcher, "search", fail)
    done = cli("log")
    assert done.code == 0 and "ドローン" in done.out and "cannot get the encoder" in done.err


def test_the_summary_ends_with_what_to_do_about_an_experiment(cli, log):
    rankings = {"default": ["1", "2"], "bm25": ["2", "1"]}
    for number in range(80):
        impression = log.record_impression(f"q{number}", rankings, ["1", "2"], wait=False)
        log.record_click(impression, "1")
        if number == 5:
            assert cli("log").out.splitlines()[-1].startswith("Wait about")
    assert cli("log").out.splitlines()[-1].startswith("Switch to default")
    cli("log", "--report", "report.html", "--language", "ja")
    page = Path("report.html").read_text("utf-8")
    assert "default に切り替えてください" in page
    done = cli("multileave", "--log", LOG, "--baseline", "default")
    assert done.out.splitlines()[-1].startswith("Keep default")


def test_a_backup_while_serving_is_whole_and_private(cli, log):
    stop, acknowledged = threading.Event(), []

    def visit():
        while not stop.wait(0.001):
            acknowledged.append(log.record_click(log.record_impression("q", {"a": "1"}, "1"), "1"))

    visitor = threading.Thread(target=visit)
    visitor.start()
    try:
        for _ in range(3):
            before = len(acknowledged)
            assert cli("log", "--backup", "backup.sqlite").code == 0
            assert counts(cli, "--log", "backup.sqlite")[1] >= 45 + before
    finally:
        stop.set()
        visitor.join()
    assert all(acknowledged) and counts(cli)[1] == 45 + len(acknowledged)
    assert stat.S_IMODE(Path("backup.sqlite").stat().st_mode) == 0o600


def test_purged_text_leaves_the_disk_and_the_server_goes_on(cli, log):
    assert SECRET.encode() in LOG.read_bytes()
    done = cli("log", "--purge-before", "2024-04-01", "--backup", "all.sqlite")
    assert (done.code, done.out) == (0, "")
    assert not any(SECRET.encode() in path.read_bytes() for path in LOG.parent.iterdir())
    assert log.record_click(log.record_impression("q", {"a": "1"}, "1"), "1")
    assert (counts(cli)[:2], counts(cli, "--log", "all.sqlite")[0]) == ((10, 6), 49)


def test_a_damaged_row_stops_every_use_until_it_is_dropped(cli):
    cli("log", "--backup", "good.sqlite")
    good = Path("good.sqlite").read_bytes()
    with closing(sqlite3.connect(LOG)) as database, database:
        database.execute(
            "UPDATE searches SET record = replace(record, 'dog', 'dof') WHERE number = 7"
        )
    for options in ((), ("--backup", "good.sqlite"), ("--purge-before", "2024-04-01")):
        done = cli("log", *options)
        assert (done.code, done.err.count("\n")) == (2, 1)
        assert "row 7" in done.err
    assert Path("good.sqlite").read_bytes() == good
    assert cli("log", "--drop-damaged").code == 0
    assert len(list(read_impressions(LOG))) == 48


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--since", "yesterday"), "--since"),
        (("--since", "2024-04-02", "--until", "2024-04-01"), "swap"),
        (("--purge-before", "2024-04-01", "--since", "2024-03-15"), "do not limit"),
        (("--log", "absent", "--purge-before", "2024-04-01"), "no such log"),
        (("--backup", LOG), "clicks.sqlite"),
        (("--restore", LOG), "the log itself"),
        (("--restore", "absent"), "no such log"),
        (("--restore", __file__), "not a log"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(cli, options, words):
    before = LOG.read_bytes()
    done = cli("log", *options)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert words in done.err
    assert LOG.read_bytes() == before and not Path("absent").exists()
