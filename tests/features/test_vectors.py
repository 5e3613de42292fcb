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


def test_closest_words_equal_a_plain_comparison_of_all_pairs(trained):
    index = trained.index()
    group, docs = VectorsGroup(index), np.arange(40, dtype=np.int32)
    vectors = group.word_vectors(state := group.prepare(trained.data))
    table = state["vectors"] / np.linalg.norm(state["vectors"], axis=1, keepdims=True).clip(1)
    terms, words = (
        np.random.default_rng(0).integers(0, index.term_count, 9, np.int32),
        index.words(docs),
    )

    def match(a, b):
        rows = vectors.rows[[a, b]]
        return 1 if a == b else max(0.85 * table[rows[0]] @ table[rows[1]], 0) * (rows.min() >= 0)

    found, of_titles = vectors.closest(terms, vectors.rows[terms], words)
    for doc in docs:
        pairs, title = (
            np.array([[match(a, b) for a in terms] for b in words.of(doc)]),
            words.of(doc, 0),
        )
        np.testing.assert_allclose(found[doc], pairs.max(axis=0), atol=1e-5)
        expected = np.average(pairs[: len(title)].max(axis=1), weights=vectors.weights[title])
        assert of_titles[doc] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("most_scanned", [0, 5_000], ids=["large", "small"])
def test_word_vectors_find_what_shares_no_word(most_scanned, tmp_path, monkeypatch):
    monkeypatch.setattr("ltr.features.vectors._MOST_SCANNED", most_scanned)
    rows = "question_id,title,category\n1,駐車場の料金,a\n"
    rows += "2,犬の登録,a\n3,図書館の休み,a\n4,犬の散歩,b\n"
    (tmp_path / "faq.csv").write_text(rows, encoding="utf-8")
    space = ltr.Workspace(tmp_path / ".ltr", tmp_path / "faq.csv")
    space.train()

    def found(text, **options):
        return space.search(text, **options)["question_id"].tolist()

    assert found("猫", model="bm25") == []
    assert set(found("猫")[:2]) == {"2", "4"}
    assert found("猫", only=ltr.Filter(["b"])) == ["4"]
    assert found("猫 -散歩")[0] == "2" and "4" not in found("猫 -散歩")
    assert found("qzxv") == []
