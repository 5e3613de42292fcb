import sys

import numpy as np
import pytest

import ltr
from ltr.embeddings.questions import MOST_PASSAGES, PASSAGE_BYTES, passages_of
from ltr.embeddings.words import pretrained
from ltr.features.batch import Batch
from ltr.features.vectors import VectorsGroup
from ltr.index.keys import hash_strings, look_up
from ltr.index.scoring.search import idf
from ltr.query.analysis import QueryAnalyser
from tests.features.test_groups import features_of


@pytest.mark.parametrize(
    ("titles", "query"),
    [
        (["駐車場の料金", "犬の登録", "図書館の休み"], "猫"),
        (["parking fees", "registering a dog", "library hours"], "puppy"),
    ],
)
def test_a_word_that_the_collection_lacks_matches_by_meaning(tmp_path, titles, query):
    table = features_of(tmp_path, titles, query, ["vectors"])
    assert table["vectors"].idxmax() == 1
    assert table["similar"].tolist() == [0, 1, 0]


def test_a_common_word_says_less_than_a_rare_one_of_the_same_idf(tmp_path):
    table = features_of(tmp_path, ["方法", "検疫"], "検疫の方法", ["bm25", "vectors"])
    assert table["bm25"][0] == table["bm25"][1]
    assert table["similar"][1] > 2 * table["similar"][0] > 0


def test_cosines_equal_those_of_plain_weighted_sums(trained):
    index = trained.index()
    group, docs = VectorsGroup(index), np.arange(20, dtype=np.int32)
    state, query = group.prepare(trained.data), QueryAnalyser(index).analyse("年金の手続き")

    def vector(text):
        words = index.analyser.analyse(text).words
        ranks = look_up(state["words"], hash_strings(words)) + 1
        weights = (ranks > 0) * ranks / (ranks + 1000) * idf(index, index.term_ids(words))
        return weights @ state["vectors"][state["rows"][ranks - 1]]

    def unit(vector):
        return vector / (np.linalg.norm(vector) or 1)

    wanted, expected = unit(vector(query.text)), []
    for row in index.rows(docs):
        question = unit(2 * vector(row["title"]) + vector(row["body"]))
        answer = unit(vector(row["best_answer"]))
        expected.append([wanted @ question, wanted @ answer, wanted @ unit(question + answer)])
    computed = group.compute(Batch([query], np.array([0, len(docs)]), docs), state)
    np.testing.assert_allclose(computed[:, :3], expected, atol=1e-5)


def test_a_model_holds_its_vectors_and_needs_no_pytorch(trained, monkeypatch):
    monkeypatch.setattr("ltr.embeddings.words.pretrained", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    results = ltr.Workspace(trained.path).search("年金の手続き", explain=True)
    assert results["contributions"][0]["vectors"] > 0


@pytest.mark.parametrize("language", ["ja", "en"])
def test_the_stored_neighbours_are_the_nearest_vectors(language):
    table = pretrained(language)
    vectors = table["vectors"] / 100
    for row in (500, 5_000, 10_000):
        cosines = vectors @ vectors[row]
        assert cosines[table["neighbours"][row]] == pytest.approx(
            table["percents"][row] / 100, abs=0.02
        )
        assert cosines[table["neighbours"][row]].min() > np.sort(cosines)[-16] - 0.03


@pytest.mark.parametrize(
    "sentence", ["届出は十四日以内です。", "Bring a passport. ", "あ", "word "]
)
def test_passages_cover_the_start_of_a_text_in_order(sentence):
    assert passages_of(sentence) == [sentence.strip()]
    passages = passages_of(sentence * 2_000)
    assert len(passages) == MOST_PASSAGES
    for passage in passages:
        assert PASSAGE_BYTES / 2 < len(passage.encode()) <= PASSAGE_BYTES
        assert not passage.replace(sentence.strip(), "").strip()
