import os
import pickle
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from ltr.data.folder import open_folder
from ltr.errors import InputError
from ltr.index import postings
from ltr.index.build import build_index
from ltr.index.keys import hash_strings
from ltr.index.reader import current_generation, open_index
from ltr.index.search import top_k
from ltr.storage import read_manifest, write_manifest
from ltr.text.analyser import VIEWS, AnalyserSettings
from tests.index.collection import (
    ENGLISH,
    build,
    files_of,
    in_batches,
    random_questions,
    write_questions,
)

FIELDS = ["title", "body", "best_answer"]
LISTINGS = [
    ("Q1", 1, "007", "厚生年金の額", "年金が少ない", "厚生年金は年金です", "窓口へ"),
    ("Q1", 2, "b", "猫の餌", "猫", "猫と犬", ""),
    ("Q2", 1, "c", "国民年金", "", "払う", "厚生年金と国民年金"),
    ("Q2", 7, "007", "厚生年金の額", "海外の話", "厚生年金は年金です", "窓口へ"),
]


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("listed")
    lines = [
        f"{query}\t{rank}\t{key}\t{title}\t{snippet}\t解決済み\t2016/11/13 03:35:34\t2\t50\t"
        f"暮らし > 年金\t{body}\t{answer}\n"
        for query, rank, key, title, snippet, body, answer in LISTINGS
    ]
    (folder / "OpenLiveQ-question-data.tsv").write_text("".join(lines), encoding="utf-8")
    data = open_folder(folder)
    questions = data.questions()
    return build_index(in_batches(data, 3), folder / "index", AnalyserSettings(None)), questions


def words_in(index, values, starts, row):
    return index.terms(values[starts[row] : starts[row + 1]])


def test_a_recurring_question_is_indexed_once_with_a_snippet_for_each_query(listed):
    index, _ = listed
    assert (index.size, index.listing_count, index.settings.language) == (3, 4, "ja")
    for query, rank, key, _, snippet, *_ in LISTINGS:
        (row,) = index.listings_of(query, index.docs_of([key]))
        words = words_in(index, index.snippet_tokens, index.snippet_starts, row)
        assert words == index.analyser.analyse(snippet).words
        assert (index.listing_ranks[row], index.snippet_distinct[row]) == (rank, len(set(words)))
    assert index.listings_of("Q2", index.docs_of(["b", "unknown"])).tolist() == [-1, -1]


def test_statistics_equal_plain_counting(listed):
    index, questions = listed
    analyses = [[index.analyser.analyse(t) for t in row] for row in questions[FIELDS].to_numpy()]
    for doc, fields in enumerate(analyses):
        for field, (words, compounds) in enumerate(fields):
            text = 3 * doc + field
            assert words_in(index, index.tokens, index.starts, text) == words
            assert words_in(index, index.compounds, index.compound_starts, text) == compounds
            assert index.distinct[doc, field] == len(set(words))
    for term, word in enumerate(index.terms(np.arange(index.term_count))):
        counts = np.array([[field.words.count(word) for field in doc] for doc in analyses])
        as_compound = sum(any(word in field.compounds for field in doc) for doc in analyses)
        assert index.field_cf[term].tolist() == counts.sum(axis=0).tolist()
        assert index.field_df[term].tolist() == (counts > 0).sum(axis=0).tolist()
        assert index.df[term] == (counts.any(axis=1).sum() or as_compound)
        keys = index.view_keys[index.view_starts[term] : index.view_starts[term + 1]]
        expected = index.analyser.view_keys(word)
        assert keys.tolist() == index.key_ids(expected).tolist()
        assert [VIEWS[view] for view in index.key_views[keys]] == [key[0] for key in expected]
    assert index.df.tolist() == sorted(index.df, reverse=True)
    assert index.field_totals.sum() == len(index.tokens)


def test_stored_questions_come_back_in_the_order_asked(listed):
    index, questions = listed
    order = np.array([2, 0, 2, 1])
    expected = questions.iloc[order].reset_index(drop=True)
    pd.testing.assert_frame_equal(index.questions(order), expected, check_like=True)
    assert index.questions(order[:0]).empty
    assert index.text(2, 2) == "厚生年金と国民年金"
    assert (index.categories, index.statuses) == (["暮らし > 年金"], ["solved"])
    assert index.updated_at[0] == 1479008134
    assert np.isnan(index.created_at[0])


def test_an_index_is_pickled_by_its_path(listed):
    index, _ = listed
    assert np.array_equal(pickle.loads(pickle.dumps(index)).tokens, index.tokens)
    assert len(pickle.dumps(index)) < 2000


def test_keys_never_change():
    """Saved indexes and models hold them, so a new pandas must not give others."""
    assert hash_strings(["a"]).tolist() == [13950350942979735504]
    assert len(set(hash_strings(["7", "007", "a\0b", "a\0c", ""]))) == 5


def test_batches_and_passes_do_not_change_the_arrays(tmp_path, monkeypatch):
    whole = build(tmp_path, random_questions(200))
    monkeypatch.setattr(postings, "_POSTINGS_AT_ONCE", 150)
    monkeypatch.setattr(postings, "_QUESTIONS_AT_ONCE", 7)
    data = in_batches(open_folder(tmp_path / "data"), 101)
    pieced = build_index(data, tmp_path / "pieced", ENGLISH)
    for name in whole.arrays.keys() - {"segment_starts", "segment_rows"}:
        np.testing.assert_array_equal(pieced.arrays[name], whole.arrays[name], name)


def test_questions_without_words_are_indexed(tmp_path):
    index = build(tmp_path / "日本語", [{"question_id": "a", "title": "…"}], AnalyserSettings())
    assert (index.size, index.term_count) == (1, 0)
    assert len(top_k(index, index.term_ids(["猫"]), [1], 10)[0]) == 0


def test_an_empty_collection_is_refused_without_a_trace(tmp_path):
    (tmp_path / "questions.tsv").write_text("question_id\ttitle\n")
    with pytest.raises(InputError, match="no questions"):
        build_index(open_folder(tmp_path), tmp_path / "workspace" / "index", ENGLISH)
    assert not (tmp_path / "workspace").exists()
    assert current_generation(tmp_path / "workspace" / "index") is None


def test_bad_input_leaves_the_index_as_it_was(tmp_path):
    build(tmp_path, random_questions(20))
    before = files_of(tmp_path / "index")

    def refuse(_):
        raise InputError("refused")

    with pytest.raises(InputError, match="refused"):
        build(tmp_path, random_questions(30), prepare=refuse)
    with pytest.raises(InputError, match="other content"):
        build(tmp_path, random_questions(30) + random_questions(1, seed=5))
    assert files_of(tmp_path / "index") == before


def test_content_decides_whether_data_matches(tmp_path):
    rows = [{"question_id": "a", "title": "cat"}]
    index = build(tmp_path, rows)
    assert index.matches(open_folder(tmp_path / "data"))
    assert index.matches(write_questions(tmp_path / "copy", rows))
    path = tmp_path / "data" / "questions.jsonl"
    stat = path.stat()
    changed = write_questions(tmp_path / "data", [{"question_id": "a", "title": "dog"}])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert not index.matches(changed)


@pytest.mark.parametrize("harm", ["cut", "delete"])
def test_damage_to_any_file_is_named_and_mended(tmp_path, harm):
    rows, folder = random_questions(5), tmp_path / "index"
    build(tmp_path, rows)
    whole = files_of(folder)
    paths = [folder / name for name, content in whole.items() if content]
    for path in paths:
        content = path.read_bytes()
        path.unlink()
        if harm == "cut":
            path.write_bytes(content[:-3])
        with pytest.raises(InputError, match=r"damaged|no index yet"):
            open_index(folder)
        if path.suffix == ".npy" and path.stem != "tokens":
            path.write_bytes(content)
        else:
            build_index(open_folder(tmp_path / "data"), folder, ENGLISH)
            assert files_of(folder) == whole
    assert len(paths) > 30


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 99}, "a newer ltr"), ({"dictionary": "pystemmer 0.1"}, "another dictionary")],
)
def test_an_index_from_other_software_is_refused(tmp_path, change, message):
    build(tmp_path, random_questions(5))
    path = tmp_path / "index" / "manifest.json"
    write_manifest(path, 1, read_manifest(path, 1) | change)
    with pytest.raises(InputError, match=message):
        open_index(tmp_path / "index")
    if "format" in change:
        with pytest.raises(InputError, match=message):
            build(tmp_path, random_questions(5))
    else:
        assert build(tmp_path, random_questions(5)).size == open_index(path.parent).size


def test_derived_arrays_are_built_once_and_again_if_damaged(tmp_path):
    folder, calls = build(tmp_path, random_questions(5)).folder, Counter()

    def derive():
        def make():
            calls["make"] += 1
            return {"a": np.arange(3), "b": np.ones(2)}

        arrays = open_index(folder).derived("mine", make)
        assert not arrays["a"].flags.writeable
        return arrays["a"].tolist(), arrays["b"].tolist(), calls["make"]

    assert derive() == derive() == ([0, 1, 2], [1, 1], 1)
    (derived,) = folder.glob("generations/*/derived")
    (derived / "mine-v1" / "b.npy").unlink()
    assert derive() == derive() == ([0, 1, 2], [1, 1], 2)
    shutil.rmtree(derived)
    derived.touch()  # Now nothing can be written there.
    assert derive() == ([0, 1, 2], [1, 1], 3)
