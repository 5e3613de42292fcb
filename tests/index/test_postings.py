"""Stored postings give the counts of the text, whatever its size or history."""

import numpy as np
import pytest

from ltr.index.scoring.search import Filter, docs_with, score, top_k
from tests.index.collection import build, random_questions, update, word

FIELDS = ("title", "body", "best_answer")
REPEATS = [0, 0, 0, 1, 1, 2, 3, 4, 15, 16, 31, 32, 300]


def repetitive_questions(count, seed):
    """Two words are in most questions and the others are rare, with counts around each limit."""
    random = np.random.default_rng(seed)
    rows = random_questions(count, seed)
    for row in rows:
        words = [word(0), word(1), word(random.integers(2, 150))]
        for field in FIELDS:
            row[field] = "".join(f"{w} " * random.choice(REPEATS) for w in words) + "filler"
    return rows


def bm25f(rows, words):
    texts = [[row[field].split() for field in FIELDS] for row in rows]
    lengths = np.array([list(map(len, fields)) for fields in texts])
    scores = np.zeros(len(rows))
    for wanted in words:
        counts = np.array([[field.count(wanted) for field in fields] for fields in texts])
        f = (counts * (2, 1, 1) / (0.25 + 0.75 * lengths / lengths.mean(axis=0))).sum(axis=1)
        df = np.count_nonzero(f)
        scores += np.log(1 + (len(rows) - df + 0.5) / (df + 0.5)) * 2.2 * f / (1.2 + f)
    return scores


@pytest.mark.parametrize("count_bits", [5, 8, 11, 22])  # As with 100 million to 1,000 questions.
def test_scores_follow_the_text_with_updates_pending(tmp_path, monkeypatch, count_bits):
    monkeypatch.setattr("ltr.index.format.postings._count_bits", lambda _: count_bits)
    monkeypatch.setattr("ltr.index.writing.update._ALWAYS_MERGED", 0)
    rows = repetitive_questions(300, 0)
    build(tmp_path, rows)
    added = [row | {"question_id": f"new{n}"} for n, row in enumerate(repetitive_questions(40, 1))]
    index = update(tmp_path, added, [row["question_id"] for row in rows[::7]])
    rows = [row for n, row in enumerate(rows) if n % 7] + added
    everything, is_open = np.arange(len(rows)), np.array([row["status"] == "open" for row in rows])

    for numbers in ([0], [7], [0, 1, 20], range(2, 40), range(150)):
        words = list(map(word, numbers))
        query = index, index.term_ids(words), np.ones(len(words))
        scores = score(*query, everything, scoring="bm25f")
        assert scores == pytest.approx(bm25f(rows, words), 1e-5)
        ranked = np.lexsort((index.id_order, -scores))[: np.count_nonzero(scores)]
        for k in (1, 5, 1000):
            assert top_k(*query, k, scoring="bm25f")[0].tolist() == ranked[:k].tolist()
            docs, _ = top_k(*query, k, scoring="bm25f", filter=Filter(statuses=["open"]))
            assert docs.tolist() == ranked[is_open[ranked]][:k].tolist()
        holders = np.flatnonzero(bm25f(rows, words[:1]))
        assert docs_with(index, query[1][0]).tolist() == holders.tolist()


def test_a_query_may_have_more_terms_than_the_index_has_questions(tmp_path):
    words = list(map(word, range(2000)))
    rows = [{"question_id": "a", "title": words[0]}, {"question_id": "b", "body": " ".join(words)}]
    index = build(tmp_path, rows)
    assert top_k(index, index.term_ids(words), np.ones(len(words)), 5)[0].tolist() == [1, 0]
