import random
import sys

import numpy as np
import pytest

from ltr.index.writing.build import build_index
from ltr.query.spelling.lexicon import Lexicon
from ltr.text.analyser import AnalyserSettings, Jobs
from tests.index.collection import (
    ENGLISH,
    assert_same_index,
    build,
    everything_on_disk,
    found,
    in_batches,
    random_questions,
    rows_of,
    titles,
    update,
    write_listings,
    write_questions,
)


@pytest.fixture(params=["merged", "pending"])
def either_way(request, monkeypatch):
    """A small collection is merged after each update, and a large one leaves updates pending."""
    if request.param == "pending":
        monkeypatch.setattr("ltr.index.writing.update._ALWAYS_MERGED", 0)
    return request.param


def test_any_history_of_changes_equals_a_fresh_build(tmp_path, either_way):
    generator = random.Random(0)
    live = {row["question_id"]: row for row in random_questions(60)}
    data = in_batches(write_questions(tmp_path / "data", live.values()), 25)
    build_index(data, tmp_path / "index", ENGLISH)
    for step, (removals, additions) in enumerate([(8, 0), (0, 12), (8, 12), (20, 3), (5, 30)]):
        removed = generator.sample(sorted(live), removals)
        added = generator.sample(random_questions(90, seed=step, words=500), additions)
        added = [row | {"category": f"new {step}"} for row in added[:1]] + added[1:]
        live = {key: row for key, row in live.items() if key not in removed}
        live |= {row["question_id"]: row for row in added}
        updated = update(tmp_path, added, removed)
        assert bool(updated.manifest.pending) == (either_way == "pending")
        assert_same_index(updated, build(tmp_path / f"fresh{step}", list(live.values())))
    merged = build_index(data, tmp_path / "index", ENGLISH)
    assert (merged.manifest.pending, merged.generation) == ("", updated.generation)
    assert_same_index(merged, updated)


def test_only_the_added_questions_are_analysed(tmp_path, monkeypatch):
    build(tmp_path, rows_of(a="cat", b="dog"))
    seen, analyse = [], Jobs.terms
    monkeypatch.setattr(
        Jobs, "terms", lambda jobs, texts: seen.extend(texts) or analyse(jobs, texts)
    )
    update(tmp_path, rows_of(c="owl"), ["a"])
    assert set(seen) == {"owl", ""}


def test_unknown_ids_are_reported_and_the_last_question_can_go(tmp_path, caplog, either_way):
    build(tmp_path, rows_of(a="cat", b="dog"))
    assert titles(update(tmp_path, remove=["a", "x", "y", "x"])) == {"b": "dog"}
    assert "not removed: 2 ids, such as 'x'" in caplog.text
    empty = update(tmp_path, remove=["b"])
    assert (titles(empty), found(empty, "dog")) == ({}, [])
    assert b"dog" not in everything_on_disk(tmp_path / "index")
    assert found(update(tmp_path, rows_of(c="dog")), "dog") == ["c"]


def test_an_added_question_gives_way_when_the_datas_own_row_changes(tmp_path, caplog):
    rows = rows_of(a="ant", b="bee", c="cat", d="dog")
    build(tmp_path, [row | {"view_count": 1} for row in rows])
    update(tmp_path, rows_of(a="my ant", b="my bee", x="my fox", y="my yak"))
    index = build(tmp_path, rows_of(a="ant", b="new bee", c="cat", y="yak"))
    assert titles(index) == {"a": "my ant", "b": "new bee", "c": "cat", "x": "my fox", "y": "yak"}
    assert "the files now decide: 2 ids" in caplog.text


def test_a_removal_lasts_until_the_question_is_added_by_name(tmp_path, either_way):
    build(tmp_path, rows_of(a="ant", b="spam"))
    update(tmp_path, remove=["b"])
    for rows in (rows_of(a="ant"), rows_of(a="ant", b="spam")):
        assert titles(build(tmp_path, rows)) == {"a": "ant"}
    update(tmp_path, rows_of(b="bee"))
    later = rows_of(a="ant", b="spam", c="cat")
    assert titles(build(tmp_path, later)) == {"a": "ant", "b": "bee", "c": "cat"}


def test_removed_and_replaced_text_leaves_the_disk_even_beside_a_reader(tmp_path, either_way):
    rows = rows_of(a="ant", b="ant hushk", c="hushm")
    build(tmp_path, rows)
    reader = update(tmp_path, rows_of(d="hushn", e="eel"))
    assert all(
        b"hush" + end in everything_on_disk(tmp_path / "index") for end in (b"k", b"m", b"n")
    )
    update(tmp_path, rows_of(c="cat"), ["b", "d"])
    assert b"hush" not in everything_on_disk(tmp_path / "index")
    assert found(reader, "hushk") == ["b"]
    build(tmp_path, rows + rows_of(f="fox"))
    assert b"hush" not in everything_on_disk(tmp_path / "index")
    index = update(tmp_path, rows_of(g="hushk"))
    assert index.terms(index.words(index.docs_of(["g"])).terms) == ["hushk"]


@pytest.mark.parametrize("again", ["remove", "index"])
def test_the_next_command_finishes_a_removal_that_was_killed(
    tmp_path, monkeypatch, either_way, again
):
    rows = rows_of(a="ant", b="ant hushk")
    reader = build(tmp_path, rows)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("ltr.index.writing.publish.sweep", lambda *_: sys.exit())
        update(tmp_path, remove=["b"])
    assert b"hush" in everything_on_disk(tmp_path / "index")
    index = update(tmp_path, remove=["b"]) if again == "remove" else build(tmp_path, rows)
    assert b"hush" not in everything_on_disk(tmp_path / "index")
    assert (index.size, reader.size) == (1, 2)


def test_no_table_of_words_keeps_or_brings_back_those_of_removed_questions(tmp_path, either_way):
    def spelled_on_disk():
        return "hush".encode("utf-16-le") in everything_on_disk(tmp_path / "index")

    Lexicon(build(tmp_path, rows_of(a="ant", b="hushk", c="hushk", d="hushk", e="hushm")))
    assert spelled_on_disk()
    reader = update(tmp_path, rows_of(f="fox"))
    update(tmp_path, remove=["b", "c", "d", "e"])
    assert not spelled_on_disk()
    assert Lexicon(reader).exactly(["hushm"])[0]
    assert not spelled_on_disk()


def test_a_row_that_leaves_the_data_leaves_the_disk_even_beside_a_reader(tmp_path):
    reader = build(tmp_path, rows_of(a="ant", b="ant hushk"))
    build(tmp_path, rows_of(a="ant"))
    assert b"hush" not in everything_on_disk(tmp_path / "index")
    assert found(reader, "hushk") == ["b"]


def test_a_post_of_megabytes_can_be_read_back_and_removed(tmp_path):
    long = "ant " + "あ" * 900_000
    assert titles(build(tmp_path, rows_of(a=long, b="bee")))["a"] == long
    assert titles(update(tmp_path, remove=["a"])) == {"b": "bee"}


def test_listings_leave_with_a_removed_question_and_stay_with_a_replaced_one(tmp_path, either_way):
    listings = [
        ("Q1", 1, "a", "ant", "hush", "", ""),
        ("Q1", 2, "b", "bee", "honey", "", ""),
        ("Q2", 3, "a", "ant", "hush hill", "", ""),
        ("Q2", 4, "c", "cat", "milk", "", ""),
    ]
    data = in_batches(write_listings(tmp_path / "data", listings), 2)
    build_index(data, tmp_path / "index", ENGLISH)
    updated = update(tmp_path, rows_of(b="my bee"), ["a"])
    assert b"hush" not in everything_on_disk(tmp_path / "index")
    without_data = build_index(None, tmp_path / "index", AnalyserSettings("ja"))
    for index in (updated, without_data, build_index(data, tmp_path / "index", ENGLISH)):
        kept = np.append(
            *(index.listings_of(q, index.docs_of([k])) for q, _, k, *_ in listings[1::2])
        )
        assert (index.listing_count, index.listing_ranks[kept].tolist()) == (2, [2, 4])
        snippets = index.terms(index.snippet_words(kept).terms)
        assert snippets == index.analyser.analyse("honey milk").words


@pytest.mark.parametrize("has_data", [True, False])
def test_the_questions_follow_a_change_of_analyser(tmp_path, has_data):
    build(tmp_path, rows_of(a="国民年金"))
    update(tmp_path, rows_of(b="厚生年金の額"))
    data = write_questions(tmp_path / "data", rows_of(a="国民年金")) if has_data else None
    assert found(build_index(data, tmp_path / "index", AnalyserSettings("ja")), "年金") == [
        "a",
        "b",
    ]


def test_a_new_reader_that_gives_other_rows_undoes_no_edit(tmp_path, monkeypatch):
    build(tmp_path, rows_of(a="<b>ant</b>", b="bee"))
    update(tmp_path, rows_of(a="my ant"))
    monkeypatch.setattr("ltr.index.writing.source.READER_VERSION", 1000)
    assert titles(build(tmp_path, rows_of(a="ant", b="bee")))["a"] == "my ant"
    assert titles(build(tmp_path, rows_of(a="ant", b="bee", c="cat")))["a"] == "my ant"


def test_a_reader_outlasts_its_files(tmp_path):
    reader = build(tmp_path, rows_of(a="ant"))
    update(tmp_path, rows_of(b="ant"))
    assert len(list(tmp_path.glob("index/generations/*/df.npy"))) == 1
    assert (found(reader, "ant"), titles(reader)) == (["a"], {"a": "ant"})


def test_many_small_updates_are_joined_and_at_last_merged(tmp_path, monkeypatch):
    for name, value in {"ALWAYS_MERGED": 0, "MOST_PENDING": 5}.items():
        monkeypatch.setattr(f"ltr.index.writing.update._{name}", value)
    monkeypatch.setattr("ltr.index.writing.publish._MOST_SMALL_SEGMENTS", 3)
    rows = random_questions(26)
    build(tmp_path, rows[:20])
    for count, row in enumerate(rows[20:25], 1):
        index = update(tmp_path, [row])
        assert len(index.recent_docs) == count
        assert len(index.manifest.segments) <= 3
    assert_same_index(index, build(tmp_path / "fresh", rows[:25]))
    assert update(tmp_path, rows[25:]).merged_size == 26


def test_only_a_lasting_cache_outlives_an_update(tmp_path, monkeypatch):
    def sizes(index):
        def make():
            return {"size": np.array(index.size)}

        return [int(index.cache(str(kept), make, lasting=kept)["size"]) for kept in (False, True)]

    monkeypatch.setattr("ltr.index.writing.update._ALWAYS_MERGED", 0)
    rows = rows_of(a="ant", b="bee", c="cat")
    assert sizes(build(tmp_path, rows)) == [3, 3]
    assert sizes(update(tmp_path, remove=["a"])) == [2, 3]
    assert sizes(build(tmp_path, rows)) == [2, 2]
