import os
import pickle
import shutil
from collections import Counter
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from ltr.data.folder import open_folder
from ltr.data.questions.table import QuestionTable
from ltr.errors import InputError
from ltr.index.format import stored
from ltr.index.keys import hash_strings
from ltr.index.reader import current_generation, open_index
from ltr.index.scoring.search import top_k
from ltr.index.writing.build import build_index, is_current
from ltr.index.writing.update import update_index
from ltr.storage import FORMAT, read_manifest, write_manifest
from ltr.text.analyser import SUBFIELDS, AnalyserSettings
from tests.index.collection import (
    ENGLISH,
    assert_same_index,
    build,
    files_of,
    found,
    in_batches,
    random_questions,
    rows_of,
    word,
    write_listings,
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
    data = write_listings(folder, LISTINGS)
    questions = data.questions()
    return build_index(in_batches(data, 3), folder / "index", AnalyserSettings(None)), questions


def test_a_recurring_question_is_indexed_once_with_a_snippet_for_each_query(listed):
    index, _ = listed
    assert (index.size, index.listing_count, index.settings.language) == (3, 4, "ja")
    for query, rank, key, _, snippet, *_ in LISTINGS:
        (row,) = index.listings_of(query, index.docs_of([key]))
        words = index.terms(index.snippet_words([row]).terms)
        assert words == index.analyser.analyse(snippet).words
        assert (index.listing_ranks[row], index.snippet_distinct[row]) == (rank, len(set(words)))
    assert index.listings_of("Q2", index.docs_of(["b", "unknown"])).tolist() == [-1, -1]


def test_statistics_equal_plain_counting(listed):
    index, questions = listed
    analyses = [[index.analyser.analyse(t) for t in row] for row in questions[FIELDS].to_numpy()]
    for doc, fields in enumerate(analyses):
        for field, (words, compounds) in enumerate(fields):
            assert index.terms(index.words([0, doc]).of(1, field)) == words
            assert index.terms(index.compound_words([doc]).of(0, field)) == compounds
            assert index.distinct[doc, field] == len(set(words))
            assert index.lengths[doc, field] == len(words)
    for term, name in enumerate(index.terms(np.arange(index.term_count))):
        counts = np.array([[field.words.count(name) for field in doc] for doc in analyses])
        as_compound = sum(any(name in field.compounds for field in doc) for doc in analyses)
        assert index.field_cf[term].tolist() == counts.sum(axis=0).tolist()
        assert index.field_df[term].tolist() == (counts > 0).sum(axis=0).tolist()
        assert index.df[term] == (counts.any(axis=1).sum() or as_compound)
        keys = index.subfield_keys[index.subfield_starts[term] : index.subfield_starts[term + 1]]
        expected = index.analyser.subfield_keys(name)
        assert keys.tolist() == index.key_ids(expected).tolist()
        assert [SUBFIELDS[view] for view in index.key_subfields[keys]] == [
            key[0] for key in expected
        ]
    holders, starts = index.key_holders
    of_terms = np.split(index.subfield_keys, index.subfield_starts[1:-1])
    for key, own in enumerate(np.split(holders, starts[1:-1])):
        words = np.flatnonzero(index.field_cf.any(axis=1))
        assert own.tolist() == [term for term in words if key in of_terms[term]]
    assert index.df.tolist() == sorted(index.df, reverse=True)
    assert index.field_totals.tolist() == index.lengths.sum(axis=0).tolist()


def test_stored_questions_come_back_in_the_order_asked(listed):
    index, questions = listed
    order = np.array([2, 0, 2, 1])
    expected = questions.iloc[order].reset_index(drop=True)
    pd.testing.assert_frame_equal(index.questions(order), expected, check_like=True)
    assert index.questions(order[:0]).empty
    (row,) = index.rows([2])
    assert (row["best_answer"], row["created_at"], row["answer_count"]) == (LISTINGS[2][6], None, 2)
    assert row["updated_at"] == datetime(2016, 11, 13, 3, 35, 34)
    assert (index.categories, index.statuses) == (["暮らし > 年金"], ["solved"])
    assert index.updated_at[0] == 1479008134
    assert np.isnan(index.created_at[0])


def test_an_index_is_pickled_by_its_path(listed):
    index, _ = listed
    assert pickle.loads(pickle.dumps(index)).rows([1]) == index.rows([1])
    assert len(pickle.dumps(index)) < 10_000


def test_keys_never_change():
    """Saved indexes and models hold them, so a new pandas must not give others."""
    assert hash_strings(["a"]).tolist() == [13950350942979735504]
    assert len(set(hash_strings(["7", "007", "a\0b", "a\0c", ""]))) == 5


def test_batches_and_blocks_do_not_change_the_index(tmp_path, monkeypatch):
    whole = build(tmp_path, random_questions(200))
    monkeypatch.setattr(stored, "_BLOCK_BYTES", 500)
    data = in_batches(open_folder(tmp_path / "data"), 101)
    assert_same_index(build_index(data, tmp_path / "pieced", ENGLISH), whole)


def test_a_huge_vocabulary_and_a_much_repeated_word_are_stored_exactly(tmp_path):
    words = list(map(word, range(70_000)))
    index = build(tmp_path, rows_of(a=" ".join(words), b="wk " * 300, c="wk"))
    assert index.terms(index.words([0]).terms) == words
    assert found(index, words[-1]) == ["a"]
    assert found(index, "wk", b=0) == ["b", "a", "c"]


def test_further_columns_are_stored_and_keywords_are_found(tmp_path):
    build(tmp_path, rows_of(a="ant"))
    further = {"keywords": "rain\ngear", "担当課": '市民"課\n'}
    frame = next(QuestionTable(pd.DataFrame(rows_of(b="umbrella"))).batches()).assign(**further)
    index = update_index(tmp_path / "index", add=[frame])
    assert found(index, "gear") == ["b"]
    assert index.rows([1])[0].items() >= (further | {"title": "umbrella"}).items()
    assert index.questions([0, 1])["担当課"].tolist() == ["", further["担当課"]]
    assert found(build(tmp_path, rows_of(a="ant", c="cat")), "gear") == ["b"]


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

    with pytest.raises(InputError, match="other content"):
        build(tmp_path, random_questions(20) + random_questions(1, seed=5))
    assert files_of(tmp_path / "index") == before


def test_content_settings_and_versions_decide_whether_an_index_is_current(tmp_path, monkeypatch):
    folder = build(tmp_path, rows_of(a="cat")).folder
    assert is_current(write_questions(tmp_path / "copy", rows_of(a="cat")), folder, ENGLISH)
    data = open_folder(tmp_path / "data", encoding="UTF8")
    assert is_current(data, folder, AnalyserSettings(None))
    assert not is_current(data, folder, AnalyserSettings("ja"))
    with monkeypatch.context() as later:
        later.setattr("ltr.index.writing.source.READER_VERSION", 1000)
        assert not is_current(open_folder(tmp_path / "data"), folder, ENGLISH)
    path = tmp_path / "data" / "questions.jsonl"
    stat = path.stat()
    changed = write_questions(tmp_path / "data", rows_of(a="dog"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert not is_current(changed, folder, ENGLISH)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 99}, "a newer ltr"), ({"dictionary": "pystemmer 0.1"}, "another dictionary")],
)
def test_an_index_from_other_software_is_refused(tmp_path, change, message):
    build(tmp_path, random_questions(5))
    path = tmp_path / "index" / "manifest.json"
    write_manifest(path, FORMAT, read_manifest(path, FORMAT) | change)
    with pytest.raises(InputError, match=message):
        open_index(tmp_path / "index")
    if "format" in change:
        with pytest.raises(InputError, match=message):
            build(tmp_path, random_questions(5))
    else:
        assert build(tmp_path, random_questions(5)).size == open_index(path.parent).size


def test_derived_arrays_are_built_once_and_again_if_damaged(tmp_path):
    folder, calls = build(tmp_path, random_questions(5)).folder, Counter()

    def derive(version=1):
        def make():
            calls["make"] += 1
            return {"a": np.arange(3), "b": np.ones(2)}

        arrays = open_index(folder).cache("mine", make, version=version)
        assert not arrays["a"].flags.writeable
        return arrays["a"].tolist(), arrays["b"].tolist(), calls["make"]

    assert derive() == derive() == ([0, 1, 2], [1, 1], 1)
    (derived,) = folder.glob("derived/*")
    next(derived.glob("mine-v1/*/b.npy")).unlink()
    assert derive() == derive() == ([0, 1, 2], [1, 1], 2)
    assert derive(version=2) == ([0, 1, 2], [1, 1], 3)
    shutil.rmtree(derived)
    derived.touch()  # Now nothing can be written there.
    assert derive() == ([0, 1, 2], [1, 1], 4)
