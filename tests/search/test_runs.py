"""Which candidates `rank` takes, and what it does with them."""

import json
import shutil

import pandas as pd
import pytest

import ltr
from ltr.query.analysis import analyse
from ltr.retrieve.given import choose_lists, match_given
from ltr.search.runs import read_lists

NEWEST = """
import numpy as np


class Newest:
    def search(self, index, query, depth, only):
        docs = np.argsort(-index.created_at, kind="stable")[:depth]
        return docs, index.created_at[docs]
"""


@pytest.fixture(scope="module")
def listed(openliveq, tmp_path_factory):
    """A workspace whose data has candidates, snippets and clicks for its queries."""
    space = ltr.Workspace(tmp_path_factory.mktemp("listed"), openliveq)
    space.index()
    return space, ltr.read_queries(openliveq / "OpenLiveQ-queries-test.tsv")


def test_own_clicks_reorder_the_whole_list_before_it_is_cut(listed):
    space, queries = listed
    whole, cut = (space.rank(queries, model="bm25", use_clicks=True, depth=d) for d in (None, 3))
    pd.testing.assert_frame_equal(cut, whole[whole["rank"] <= 3].reset_index(drop=True))
    plain = space.rank(queries, model="bm25", depth=3)
    assert len(cut.merge(plain, on=["query_id", "question_id"])) < len(cut)


def test_a_named_retriever_retrieves_even_for_queries_with_lists(listed):
    space, queries = listed
    unlisted = queries.assign(query_id="new-" + queries["query_id"])
    found = space.rank(queries, model="bm25", retriever="bm25", depth=50)
    expected = space.rank(unlisted, model="bm25", depth=50)
    assert found["rank"].max() > space.rank(queries, model="bm25")["rank"].max()
    assert found["question_id"].tolist() == expected["question_id"].tolist()


def test_the_present_rank_of_my_candidates_is_my_order(listed):
    space, queries = listed
    index, first = space.current_index(), queries[:1]
    own = space.data.candidates().merge(first[["query_id"]])

    def batch_of(candidates):
        lists = choose_lists(index, space.data, first, candidates)
        return match_given(index, analyse(index, first), **lists._asdict()).batches[0]

    theirs, mine = batch_of(None), batch_of(own[::-1])
    assert mine.docs.tolist() == theirs.docs[::-1].tolist()
    assert mine.ranks.tolist() == list(range(1, len(own) + 1))
    assert mine.listings.tolist() == theirs.listings[::-1].tolist()


def test_a_retriever_of_ones_own_is_one_small_file(trained, cli, tmp_path):
    (tmp_path / "newest.py").write_text(NEWEST)
    (tmp_path / "q.tsv").write_text("1\t年金\n", encoding="utf-8")
    source = f"{tmp_path / 'newest.py'}:Newest"
    by_date = trained.data.questions().sort_values("created_at", ascending=False)["question_id"]

    options = "--workspace", trained.path, "--queries", tmp_path / "q.tsv", "--depth", 3
    finished = cli("rank", *options, "--model", "bm25", "--retriever", source)
    assert [line.split("\t")[1] for line in finished.out.splitlines()[1:]] == list(by_date[:3])

    space = ltr.Workspace(shutil.copytree(trained.path, tmp_path / "copy"), trained.data.path)
    recipe = ltr.Recipe(features=["bm25", "lexical"], retriever=source, candidates=280)
    space.train(recipe, model="newest")
    assert space.store.load("newest").settings["retriever"] == source


def test_a_users_retriever_is_sorted_filtered_and_checked(trained):
    questions = trained.data.questions()
    category = questions["category"][0]
    inside = questions["question_id"][questions["category"] == category].tolist()
    outside = questions["question_id"][questions["category"] != category].iloc[0]

    class Fixed:
        def search(self, index, query, depth, only):
            return index.docs_of([inside[0], outside, "gone", inside[1], inside[1]]), range(5)

    class Beyond:
        def search(self, index, query, depth, only):
            return [index.size], [1.0]

    run = trained.rank(["年金"], model="bm25", retriever=Fixed(), only=ltr.Filter([category]))
    assert run["question_id"].tolist() == [inside[1], inside[0]]
    with pytest.raises(ltr.InputError, match=r"Beyond\.search must return docs"):
        trained.rank(["年金"], model="bm25", retriever=Beyond())
    with pytest.raises(ltr.InputError, match="not a retriever; use blend, bm25"):
        trained.rank(["年金"], model="bm25", retriever="bm52")


@pytest.mark.parametrize(("file", "found"), [("corpus", ["2"]), ("questions", ["1", "2"])])
def test_only_in_beir_does_a_query_never_find_the_question_of_its_id(tmp_path, file, found):
    texts = {"1": "renew a passport", "2": "how to renew an old passport", "3": "cheap trains"}
    keys = ("_id", "text") if file == "corpus" else ("question_id", "title")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / f"{file}.jsonl").write_text(
        "".join(json.dumps(dict(zip(keys, row, strict=True))) + "\n" for row in texts.items())
    )
    space = ltr.Workspace(tmp_path / ".ltr", tmp_path / "data")
    queries = pd.DataFrame({"query_id": ["1"], "text": [texts["1"]]})
    given = pd.DataFrame({"query_id": "1", "question_id": ["1", "2"]})
    for candidates in (None, given):
        assert space.rank(queries, candidates, model="bm25")["question_id"].tolist() == found
    assert space.rank(queries, model="bm25", depth=1)["question_id"].tolist() == found[:1]


def test_an_encoding_does_not_make_search_rebuild(trained, cli):
    before = trained.current_index().generation
    finished = cli("search", "年金", "--workspace", trained.path, "--encoding", "utf-8")
    assert finished.code == 0
    assert "年金" in finished.out
    assert trained.current_index().generation == before


def test_a_submitted_list_is_explained_as_rank_ordered_it(trained, cli, tmp_path):
    queries = pd.DataFrame({"query_id": ["7", "8"], "text": ["年金 免除", "引っ越し"]})
    ltr.write_run(trained.rank(queries, model="bm25", depth=15)[::2], tmp_path / "first.tsv")
    run = trained.rank(queries, tmp_path / "first.tsv").query("query_id == '7'")
    options = "--workspace", trained.path, "--candidates", tmp_path / "first.tsv", "--json"
    rows = json.loads(cli("search", "年金 免除", "--query-id", "7", *options).out)["results"]
    assert [row["question_id"] for row in rows] == run["question_id"].tolist()
    constants = [row["score"] - sum(row["contributions"].values()) for row in rows]
    assert constants == pytest.approx(constants[:1] * len(rows), abs=1e-3)
    assert "no list for the query '9'" in cli("search", "年金", "--query-id", "9", *options).err


def test_the_id_alone_names_a_query_of_the_data(listed, cli):
    space, queries = listed
    run = space.rank(queries[:1], model="bm25", depth=10)
    finished = cli("search", "--query-id", run["query_id"][0], "--workspace", space.path, "--json")
    assert [row["question_id"] for row in json.loads(finished.out)["results"]] == list(
        run["question_id"]
    )


def test_k1_and_b_change_the_baseline_as_the_formula_says(workspace_of, cli, tmp_path):
    space = workspace_of(
        [
            {"question_id": str(n), "title": t}
            for n, t in enumerate(["cat", "cat cat dog dog bird bird", "fish"])
        ]
    )
    (tmp_path / "q.tsv").write_text("1\tcat\n")
    options = "--workspace", space.path, "--queries", tmp_path / "q.tsv", "--format", "trec"

    def ratio(k1, b):
        cli("rank", *options, "--model", "bm25", "--k1", k1, "--b", b, "-o", tmp_path / "run")
        scores = ltr.read_run(tmp_path / "run")["score"]
        return scores[0] / scores[1]

    assert ratio(2, 0) == pytest.approx((2 / (2 + 2)) / (1 / (1 + 2)), rel=1e-3)
    assert ratio(1, 1) == pytest.approx((1 / (1 + 3 / 8)) / (2 / (2 + 18 / 8)), rel=1e-3)


def test_a_frame_of_candidates_is_taken_in_the_order_of_its_scores():
    frame = pd.DataFrame({"qid": "1", "docno": ["a", "b", "c"], "score": [1.0, 3.0, 2.0]})
    _, candidates = read_lists(["年金"], frame)
    assert candidates["question_id"].tolist() == ["b", "c", "a"]


def test_scores_that_the_model_does_not_use_are_refused(trained):
    run = trained.rank(["年金"], model="bm25")
    with pytest.raises(ltr.InputError, match="not trained with --scores other"):
        trained.rank(["年金"], scores={"other": run})


def test_a_dict_gives_queries_with_their_ids(trained):
    run = trained.rank({"a": "年金"})
    assert set(run["query_id"]) == {"a"}
    assert run["question_id"].tolist() == trained.rank(["年金"])["question_id"].tolist()


def test_results_show_as_a_table_in_which_text_stays_text(workspace_of):
    page = workspace_of(["cats & 1<2", "dogs"]).searcher().search("cats")._repr_html_()
    assert "<td>cats &amp; 1&lt;2</td>" in page and "match: good" in page
