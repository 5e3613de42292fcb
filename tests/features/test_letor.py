import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.query.analysis import QueryAnalyser
from tests.features.plain_letor import all_features, analysed_listings

THE_77 = ltr.Recipe(features=["letor", "question"])


def check_against_plain_python(space, queries):
    pairs, statistics = analysed_listings(
        pd.concat(space.data.question_batches()), (index := space.index()).analyser
    )
    table = space.features(THE_77, queries=queries).merge(queries[["query_id", "text"]])
    words = {text: QueryAnalyser(index).analyse(text).words for text in queries["text"]}
    expected = [
        all_features(words[row.text], pairs[row.query_id, row.question_id], statistics)
        for row in table.itertuples()
    ]
    assert len(expected) > 0
    np.testing.assert_allclose(table.iloc[:, 3:80], expected, rtol=2e-6, atol=2e-6)
    return table


def test_the_77_features_equal_the_plain_formulas(openliveq, tmp_path):
    space = ltr.Workspace(tmp_path, openliveq)
    check_against_plain_python(space, space.data.queries()[::3])


def test_the_organisers_sample_gives_their_question_features(public_data, tmp_path):
    folder = public_data("openliveq-sample")
    space = ltr.Workspace(tmp_path, folder)
    ours = check_against_plain_python(space, space.data.queries())
    theirs = ltr.read_feature_files([folder / "features.txt"])
    # The 77th depends on their machine's time zone.
    np.testing.assert_allclose(ours.iloc[:, 71:79], theirs.iloc[:, 71:79], rtol=1e-6)


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    rows = [
        ("a", "年金の受給", "猫の話", "年金と年金と保険", ""),
        ("b", "保険の解約", "保険", "保険を解約したい", "窓口で保険を解約します"),
        ("c", "保険と旅行", "旅行", "旅行の準備", "早めに準備します"),
    ]
    queries = {"1": "年金 年金 猫 未知語彙", "2": "保険"}
    listings = [
        f"{query}\t{rank}\t{name}\t{title}\t{snippet}\t解決済み\t2016/11/13 03:35:34\t1\t9\t"
        f"暮らし\t{body}\t{answer}"
        for query in queries
        for rank, (name, title, snippet, body, answer) in enumerate(rows, 1)
    ]
    files = {
        "question-data": listings,
        "queries-train": [f"{query}\t{text}" for query, text in queries.items()],
        "questions-train": [f"{query}\t{row[0]}" for query in queries for row in rows],
    }
    for name, lines in files.items():
        (folder / f"OpenLiveQ2-{name}.tsv").write_text("\n".join(lines), encoding="utf-8")
    space = ltr.Workspace(folder / ".ltr", folder)
    table = check_against_plain_python(space, space.data.queries())
    return table.set_index(["query_id", "question_id"])


def test_an_empty_field_does_not_beat_a_matching_one(awkward):
    for model in ("dirichlet", "jelinek_mercer", "discount"):
        scores = awkward.loc["2", f"best_answer_lm_{model}"]
        assert scores["a"] < scores["b"] < 0


def test_a_word_in_every_question_or_only_in_a_snippet_still_scores(awkward):
    assert awkward.loc[("2", "b"), "title_bm25"] > 0
    assert awkward.loc[("1", "a"), "snippet_idf"] == pytest.approx(np.log(3))


def test_a_match_never_scores_below_no_match(awkward):
    assert awkward.loc[("1", "a"), "body_log_tfidf"] > awkward.loc[("1", "b"), "body_log_tfidf"]
