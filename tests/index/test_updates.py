import random

import numpy as np
import pandas as pd
import pytest

from ltr.data.questions import conform_questions
from ltr.errors import InputError
from ltr.index.build import build_index, update_index
from ltr.index.reader import open_index
from ltr.index.search import top_k
from ltr.text.analyser import AnalyserSettings
from ltr.text.english import EnglishAnalyser
from tests.index.collection import ENGLISH, build, files_of, random_questions, write_questions


def rows_of(**titles):
    return [{"question_id": key, "title": title} for key, title in titles.items()]


def update(folder, add=(), remove=()):
    batches = [conform_questions(pd.DataFrame(add))] if add else []
    return update_index(folder / "index", add=batches, remove=remove)


def titles(index):
    questions = index.questions(np.arange(index.size))
    return dict(zip(questions["question_id"], questions["title"], strict=True))


def assert_same_results(one, other):
    for name in (
        "term_keys",
        "df",
        "field_df",
        "field_cf",
        "view_starts",
        "view_keys",
        "key_views",
    ):
        np.testing.assert_array_equal(one.arrays[name], other.arrays[name], name)
    pd.testing.assert_frame_equal(*(i.questions(np.argsort(i.id_order)) for i in (one, other)))
    for scoring in ("bm25", "bm25f"):
        for terms in ([0], [1, 30], [2, 5, 9, 60]):
            results = [
                top_k(i, terms, np.ones(len(terms)), 20, scoring=scoring) for i in (one, other)
            ]
            (docs, scores), (other_docs, other_scores) = results
            assert one.question_ids(docs).equals(other.question_ids(other_docs))
            assert np.array_equal(scores, other_scores)


def test_any_history_of_changes_equals_a_fresh_build(tmp_path):
    generator = random.Random(0)
    live = {row["question_id"]: row for row in random_questions(60)}
    build(tmp_path, list(live.values()))
    for step in range(1, 7):
        removed = generator.sample(sorted(live), 8)
        added = generator.sample(random_questions(90, seed=step, words=500), 12)
        live = {key: row for key, row in live.items() if key not in removed}
        live |= {row["question_id"]: row for row in added}
        fresh = build(tmp_path / f"fresh{step}", list(live.values()))
        assert_same_results(update(tmp_path, added, removed), fresh)


def test_only_the_added_questions_are_analysed(tmp_path, monkeypatch):
    build(tmp_path, rows_of(a="cat", b="dog"))
    seen, analyse = [], EnglishAnalyser.marked_terms
    monkeypatch.setattr(
        EnglishAnalyser, "marked_terms", lambda self, t: seen.extend(t) or analyse(self, t)
    )
    update(tmp_path, rows_of(c="owl"), ["a"])
    assert set(seen) == {"owl", ""}


def test_unknown_ids_are_reported_and_the_last_question_stays(tmp_path, caplog):
    build(tmp_path, rows_of(a="cat", b="dog"))
    assert titles(update(tmp_path, remove=["a", "x", "y", "x"])) == {"b": "dog"}
    assert "not removed: 2 ids, such as 'x'" in caplog.text
    before = files_of(tmp_path / "index")
    with pytest.raises(InputError, match="every question"):
        update(tmp_path, remove=["b"])
    assert files_of(tmp_path / "index") == before


def test_changes_survive_a_rebuild_unless_the_datas_own_row_changed(tmp_path, caplog):
    build(tmp_path, rows_of(a="ant", b="bee", c="cat", d="dog"))
    update(tmp_path, rows_of(a="my ant", b="my bee", x="my fox", y="my yak"), ["c", "d"])
    index = build(tmp_path, rows_of(a="ant", b="new bee", c="cat", d="new dog", y="yak", e="eel"))
    expected = {
        "a": "my ant",
        "b": "new bee",
        "d": "new dog",
        "x": "my fox",
        "y": "yak",
        "e": "eel",
    }
    assert titles(index) == expected
    assert "the files now decide: 3 ids" in caplog.text


def test_more_views_do_not_bring_a_removed_question_back(tmp_path):
    rows = rows_of(a="ant", b="spam")
    build(tmp_path, [row | {"view_count": 1} for row in rows])
    update(tmp_path, remove=["b"])
    assert titles(build(tmp_path, [row | {"view_count": 2} for row in rows])) == {"a": "ant"}


def test_added_questions_follow_a_change_of_analyser(tmp_path):
    build(tmp_path, rows_of(a="猫の餌"))
    update(tmp_path, rows_of(b="厚生年金の額"))
    index = build(tmp_path, rows_of(a="猫の餌"), AnalyserSettings("ja"))
    docs, _ = top_k(index, index.term_ids(["年金"]), [1], 5)
    assert index.question_ids(docs).tolist() == ["b"]


def test_changes_survive_the_repair_of_an_array(tmp_path):
    build(tmp_path, rows_of(a="ant"))
    update(tmp_path, rows_of(b="bee"))
    next(tmp_path.glob("index/generations/*/tokens.npy")).unlink()
    assert titles(build(tmp_path, rows_of(a="ant"))) == {"a": "ant", "b": "bee"}


def test_a_moved_folder_keeps_the_changes_and_another_starts_afresh_aloud(tmp_path, caplog):
    build(tmp_path, rows_of(a="ant"))
    update(tmp_path, rows_of(b="bee"))
    moved = write_questions(tmp_path / "moved", rows_of(a="ant"))
    assert build_index(moved, tmp_path / "index", ENGLISH).size == 2
    other = write_questions(tmp_path / "other", rows_of(z="zebra"))
    assert titles(build_index(other, tmp_path / "index", ENGLISH)) == {"z": "zebra"}
    assert "starts afresh" in caplog.text
    assert "1 id, such as 'b'" in caplog.text


def test_a_reader_keeps_its_generation_until_it_lets_go(tmp_path):
    build(tmp_path, rows_of(a="ant"))
    reader = open_index(tmp_path / "index")
    build(tmp_path, rows_of(b="bee"))
    build(tmp_path, rows_of(c="cat"))
    assert titles(reader) == {"a": "ant"}
    del reader
    build(tmp_path, rows_of(d="dog"))
    for kind in ("generations", "segments"):
        assert len(list((tmp_path / "index" / kind).iterdir())) == 1
