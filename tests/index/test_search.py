import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from rank_bm25 import BM25Okapi

from ltr.data.folder import open_folder
from ltr.errors import InputError
from ltr.index.reader import open_index
from ltr.index.scoring.search import Filter, RankBm25, allowed, docs_with, idf, score, top_k
from ltr.index.writing.build import build_index
from ltr.text.analyser import AnalyserSettings
from tests.index.collection import build, found, random_questions

ROWS = random_questions(1500, words=1000)
FIELDS = [[row[f].rstrip("?").split() for f in ("title", "body", "best_answer")] for row in ROWS]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return build(tmp_path_factory.mktemp("search"), ROWS)


def random_queries(index, count):
    random = np.random.default_rng(1)
    for _ in range(count):
        ranks = index.term_count ** random.random(random.integers(1, 15))
        terms = random.permutation(np.unique(ranks.astype(np.int32) - 1))
        yield terms, random.choice([0.3, 1, 1, 1, 2], len(terms))


@pytest.mark.parametrize("chosen", [{}, {"k1": 0.4, "b": 0.95}, {"k1": 3, "b": 0}])
def test_bm25_equals_rank_bm25_given_its_idf(index, chosen):
    texts = [title + body + answer for title, body, answer in FIELDS]
    okapi = BM25Okapi(texts, **{"k1": 1.2, "b": 0.75} | chosen)
    reference = RankBm25(index, **chosen)
    for terms, _ in random_queries(index, 8):
        words = index.terms(terms)
        expected = okapi.get_scores(words)
        weights = np.array([okapi.idf[word] for word in words]) / idf(index, terms)
        assert score(index, terms, weights, np.arange(index.size), **chosen) == pytest.approx(
            expected, 1e-5
        )
        docs, scores = reference.top_k(terms, np.ones(len(terms)), 10)
        assert scores == pytest.approx(expected[docs])
        assert scores == pytest.approx(top_k(index, terms, weights, 10, **chosen)[1], 1e-5)


def test_bm25f_equals_its_formula(index):
    means = np.mean([list(map(len, fields)) for fields in FIELDS], axis=0)
    for terms, weights in random_queries(index, 4):
        expected = np.zeros(index.size)
        for word, weight in zip(index.terms(terms), weights, strict=True):
            df = sum(any(word in field for field in fields) for fields in FIELDS)
            rarity = math.log(1 + (len(ROWS) - df + 0.5) / (df + 0.5))
            for doc, fields in enumerate(FIELDS):
                f = sum(
                    boost * field.count(word) / (0.25 + 0.75 * len(field) / mean)
                    for boost, field, mean in zip((2, 1, 1), fields, means, strict=True)
                )
                expected[doc] += weight * rarity * 2.2 * f / (1.2 + f)
        scores = score(index, terms, weights, np.arange(index.size), scoring="bm25f")
        assert scores == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("scoring", ["bm25", "bm25f"])
@pytest.mark.parametrize("only", [None, Filter(statuses=["open"], before="2020-01-09")])
def test_pruning_changes_nothing_and_ties_go_by_id(index, scoring, only):
    ids, everything = np.array([row["question_id"] for row in ROWS]), np.arange(index.size)
    for terms, weights in random_queries(index, 150):
        scores = score(index, terms, weights, everything, scoring=scoring)
        ranked = np.lexsort((ids, -scores))
        ranked = ranked[(scores[ranked] > 0) & allowed(index, only, ranked)]
        for k in (1, 10, 100, 10**12):
            docs, best = top_k(index, terms, weights, k, scoring=scoring, filter=only)
            assert np.array_equal(docs, ranked[:k])
            assert np.array_equal(best, scores[docs])


def test_threads_agree(index):
    def search(reader, query):
        return top_k(reader, *query, 50)[0].tolist()

    queries = list(random_queries(index, 300))
    expected = [search(index, query) for query in queries]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(partial(search, open_index(index.folder)), queries)) == expected


@pytest.mark.parametrize("chosen", [{"k1": -1}, {"b": 1.5}, {"k1": math.nan}, {"k1": math.inf}])
def test_impossible_parameters_are_refused(index, chosen):
    with pytest.raises(InputError, match="BM25 needs k1"):
        found(index, "wc", **chosen)


def test_a_filter_can_name_docs(index):
    holding = [docs_with(index, term) for term in index.term_ids(["wf", "wg"])]
    only = Filter(docs=holding[0], without=holding[1])
    expected = [any("wf" in f for f in doc) and all("wg" not in f for f in doc) for doc in FIELDS]
    assert allowed(index, only, slice(None)).tolist() == expected


def test_nothing_is_found_for_nothing(index):
    assert found(index, "") == found(index, "unheard") == found(index, "wc", k=0) == []
    assert found(index, "whbb unheard") == found(index, "whbb") != []
    with pytest.raises(IndexError):
        score(index, [0], [1], [-1])


def test_filters(index):
    def passing(column, **limits):
        docs = np.flatnonzero(allowed(index, Filter(**limits), np.arange(index.size)))
        return {ROWS[doc][column] for doc in docs}

    assert passing("category", categories=["a"]) == {"a", "a > b", "a > bc"}
    assert passing("category", categories=["a>b", "ab"]) == {"a > b", "ab"}
    assert passing("status", statuses=["solved"]) == {"solved"}
    limits = {"after": "2020-01-03", "before": np.datetime64("2020-01-05")}
    assert passing("created_at", **limits) == {"2020-01-03", "2020-01-04"}


def test_a_date_filter_falls_back_on_the_update_and_drops_undated_questions(tmp_path):
    dates = [("2020-01-01", "2022-01-01"), ("", "2020-01-01"), ("", "2022-01-01"), ("", "")]
    rows = [
        {"question_id": str(n), "title": "visa", "created_at": created, "updated_at": updated}
        for n, (created, updated) in enumerate(dates)
    ]
    assert found(build(tmp_path, rows), "visa", filter=Filter(before="2021-01-01")) == ["0", "1"]


def test_a_short_unit_in_every_question_finds_them_all(tmp_path):
    rows = [{"question_id": "a", "title": "厚生年金"}, {"question_id": "b", "title": "年金"}]
    index = build(tmp_path, rows, AnalyserSettings("ja"))
    assert found(index, "年金") == ["b", "a"]
    assert idf(index, index.term_ids(["年金"]))[0] > 0


def test_bm25_quality_on_localgovfaq(public_data, tmp_path):
    data = open_folder(public_data("localgovfaq"))
    index = build_index(data, tmp_path, AnalyserSettings("ja"))
    texts = data.queries().set_index("query_id")["text"]

    def dcg(gains):
        return sum(gain / math.log2(rank + 2) for rank, gain in enumerate(gains[:10]))

    values = []
    for query_id, judged in data.qrels().groupby("query_id"):
        grades = dict(zip(judged["question_id"], judged["grade"], strict=True))
        gains = [grades.get(question_id, 0) for question_id in found(index, texts[query_id])]
        values.append(dcg(gains) / dcg(sorted(grades.values(), reverse=True)))
    print(f"BM25 nDCG@10 {np.mean(values):.3f} on {len(values)} queries")
    assert np.mean(values) >= 0.49
