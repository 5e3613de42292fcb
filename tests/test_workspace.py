import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ltr


def ndcg(run, qrels):
    return ltr.evaluate(run, qrels, ["ndcg@10"])["ndcg@10"].mean()


def files_of(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.suffix != ".lock"}


@pytest.fixture
def copy(trained, split_sample, tmp_path):
    data = shutil.copytree(split_sample.folder, tmp_path / "data")
    space = ltr.Workspace(shutil.copytree(trained.path, tmp_path / "space"), data)
    space.index()
    return space


def test_the_model_beats_bm25_on_queries_that_it_never_saw(trained, split_sample):
    queries, qrels = split_sample.test_queries, split_sample.test_qrels
    assert (
        ndcg(trained.rank(queries), qrels) > ndcg(trained.rank(queries, model="bm25"), qrels) + 0.05
    )


def test_one_seed_gives_one_model_on_any_number_of_cores(trained, copy, split_sample, monkeypatch):
    monkeypatch.setenv("LTR_THREADS", "1")
    copy.train()
    queries = split_sample.test_queries
    pd.testing.assert_frame_equal(trained.rank(queries), copy.rank(queries), check_exact=True)


def test_search_is_the_top_of_rank_and_its_explanation_adds_up(trained):
    hits, run = trained.search("年金 手続き", explain=True), trained.rank(["年金 手続き"])
    assert hits["question_id"].tolist() == run["question_id"][:10].tolist()
    assert hits["score"].tolist() == run["score"][:10].tolist()
    rests = hits["score"] - [sum(parts.values()) for parts in hits["contributions"]]
    assert np.ptp(rests) < 1e-5
    assert "年金" in hits["matched"][0]


def test_given_candidates_are_all_kept_even_those_that_the_index_lacks(trained):
    candidates = pd.DataFrame({"query_id": "1", "question_id": ["absent", "q001", "q069", "q002"]})
    run = trained.rank(["厚生年金と国民年金の違い", "猫"], candidates)
    first = run[run["query_id"] == "1"]
    assert first["question_id"].iloc[[0, -1]].tolist() == ["q069", "absent"]
    assert first["rank"].tolist() == [1, 2, 3, 4]
    assert first["score"].is_monotonic_decreasing
    assert (run["query_id"] == "2").any()


def test_a_dated_query_finds_only_earlier_questions(trained):
    day = pd.Timestamp("2015-06-01")
    run = trained.rank(pd.DataFrame({"text": ["年金"], "before": [day]}))
    assert run.merge(trained.data.questions())["created_at"].max() < day
    assert trained.rank(["年金"]).merge(trained.data.questions())["created_at"].max() > day


def test_the_reference_retriever_finds_what_ours_does(trained):
    ours, theirs = (
        trained.rank(["年金 免除"], model="bm25", retriever=r) for r in ("bm25", "rank-bm25")
    )
    assert set(ours["question_id"]) == set(theirs["question_id"])


def test_without_labels_the_collection_teaches_and_says_so(split_sample, tmp_path, caplog):
    space = ltr.Workspace(tmp_path, split_sample.folder / "questions.jsonl")
    space.train()
    assert "learns from the collection itself" in caplog.text
    queries, qrels = split_sample.test_queries, split_sample.test_qrels
    assert ndcg(space.rank(queries), qrels) > ndcg(space.rank(queries, model="bm25"), qrels)


def test_edited_questions_are_indexed_again_and_the_model_is_not_used_silently(copy, caplog):
    with (copy.data.path / "questions.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps({"question_id": "new", "title": "ペンギンの飼い方"}) + "\n")
    assert ltr.Workspace(copy.path).search("ペンギン")["question_id"][0] == "new"
    assert "rebuilt" in caplog.text
    assert "Changed since the model 'default' was trained" in caplog.text


def test_an_updated_index_ranks_as_a_fresh_one(copy, split_sample, tmp_path):
    questions = copy.data.questions()
    edited = questions[:3].assign(title="年金の相談", question_id=["new", "q010", "q020"])
    copy.update(add=edited, remove=["q069"])
    fresh = tmp_path / "fresh"
    fresh.mkdir()
    kept = questions[~questions["question_id"].isin(["q069", "q010", "q020"])]
    pd.concat([edited, kept]).to_parquet(fresh / "questions.parquet", index=False)
    shutil.copytree(copy.path / "models", fresh / ".ltr" / "models")
    queries = split_sample.test_queries
    expected = ltr.Workspace(fresh / ".ltr", fresh).rank(queries)
    pd.testing.assert_frame_equal(copy.rank(queries), expected, check_exact=True)


@pytest.mark.parametrize(
    "command", ["search 質問", "rank --queries q.tsv", "index", "train", "ratings"]
)
def test_only_replace_puts_another_collection_into_a_workspace(
    cli, copy, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    Path("other.tsv").write_text(
        "id\ttitle\nq001\t別の質問\nq002\tまた別の質問\n", encoding="utf-8"
    )
    Path("q.tsv").write_text("年金\n", encoding="utf-8")
    copy.update(remove=["q069"])
    before, options = files_of(copy.path), ["--workspace", copy.path, "--data", "other.tsv"]
    refused = cli(*command.split(), *options)
    assert (refused.code, "--replace" in refused.err) == (2, True)
    assert files_of(copy.path) == before
    if command == "index":
        assert "trained on other questions" in cli("index", *options, "--replace").err
        assert ltr.Workspace(copy.path).current_index().size == 2


@pytest.mark.parametrize(("ids", "left"), [("1 1.0 1.1", {"1", "1.1"}), ("1 2", {"2"})])
def test_an_id_with_a_decimal_point_removes_the_question_that_is_meant(cli, tmp_path, ids, left):
    rows = "".join(f"{name}\t年金{name}\n" for name in ids.split())
    (tmp_path / "faq.tsv").write_text(f"id\ttitle\n{rows}", encoding="utf-8")
    (tmp_path / "gone.txt").write_text("1.0\n")
    options = ["--workspace", tmp_path / "space", "--data", tmp_path / "faq.tsv"]
    assert cli("index", *options, "--remove", tmp_path / "gone.txt").code == 0
    assert set(ltr.Workspace(tmp_path / "space").search("年金")["question_id"]) == left


def test_a_search_writes_nothing_even_if_the_default_encoding_is_named(cli, copy):
    before = files_of(copy.path)
    assert "年金" in cli("search", "年金", "--workspace", copy.path, "--encoding", "utf-8").out
    assert files_of(copy.path) == before


def test_a_model_of_another_language_is_refused(copy):
    ltr.Workspace(copy.path, language="en").index()
    with pytest.raises(ltr.InputError, match="another language"):
        ltr.Workspace(copy.path).rank(["iphone"])


def test_bad_labels_leave_the_workspace_as_it_was(copy):
    before = files_of(copy.path)
    (copy.data.path / "qrels.tsv").write_text("s001\tq001\t1\ns001\tq002\thigh\n")
    with pytest.raises(ltr.InputError, match=r"qrels\.tsv:2"):
        copy.train()
    assert files_of(copy.path) == before


@pytest.mark.parametrize("pattern", ["*.json", "*/*/trees.txt", "*/groups/*/*.npy"])
def test_a_damaged_model_is_named(copy, pattern):
    path = next((copy.path / "models").glob(pattern))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ltr.InputError, match="damaged"):
        ltr.Workspace(copy.path).rank(["年金"])


def test_a_newer_model_is_named(copy):
    path = copy.path / "models" / "default.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 99}))
    with pytest.raises(ltr.InputError, match="newer ltr"):
        ltr.Workspace(copy.path).rank(["年金"])


def test_a_failed_save_leaves_the_last_model(copy, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    expected = copy.rank(["年金"])
    monkeypatch.setattr("ltr.learn.models.store.write_manifest", full_disk)
    with pytest.raises(ltr.InputError, match="No space"):
        copy.train(ltr.Recipe(features=["bm25"]))
    pd.testing.assert_frame_equal(ltr.Workspace(copy.path).rank(["年金"]), expected)


def test_a_workspace_works_without_its_data(copy):
    expected = copy.rank(["年金"])
    shutil.rmtree(copy.data.path)
    pd.testing.assert_frame_equal(ltr.Workspace(copy.path).rank(["年金"]), expected)


def test_synonyms_are_remembered(copy, tmp_path):
    (tmp_path / "synonyms.txt").write_text("にゃんこ,猫\n", encoding="utf-8")
    assert copy.search("にゃんこ", model="bm25").empty
    ltr.Workspace(copy.path, synonyms=tmp_path / "synonyms.txt").index()
    hit = ltr.Workspace(copy.path).search("にゃんこ", model="bm25").iloc[0]
    assert "猫" in hit["title"] + hit["body"]


def test_features_from_a_dask_cluster_give_the_same_run(trained, copy, split_sample):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings, scheduler_kwargs=scheduler) as cluster:
        copy.train(ltr.Recipe(scheduler=cluster.scheduler_address))
        assert cluster.scheduler.n_tasks > 0
    queries = split_sample.test_queries
    pd.testing.assert_frame_equal(trained.rank(queries), copy.rank(queries), check_exact=True)


def test_an_openliveq_question_that_is_added_back_has_its_snippets_again(openliveq, tmp_path):
    space, recipe = ltr.Workspace(tmp_path, openliveq), ltr.Recipe(features=["letor"])
    before = space.features(recipe)
    questions = space.data.questions()
    question = questions[questions["question_id"] == before["question_id"].iloc[0]]
    space.update(remove=question["question_id"].tolist())
    space.update(add=question)
    pd.testing.assert_frame_equal(space.features(recipe), before)


def test_every_public_name_exists():
    assert all(getattr(ltr, name).__name__ == name for name in ltr.__all__)


def test_mending_a_damaged_index_keeps_its_language(copy):
    ltr.Workspace(copy.path, language="en").index()
    max(copy.path.glob("index/*/*/*.npy"), key=lambda path: path.stat().st_size).unlink()
    with pytest.raises(ltr.InputError, match="damaged"):
        ltr.Workspace(copy.path).search("iphone", model="bm25")
    assert ltr.Workspace(copy.path).index().settings.language == "en"


def test_a_copied_project_reads_its_own_data(copy, tmp_path_factory):
    project = shutil.copytree(copy.path.parent, tmp_path_factory.mktemp("copied") / "project")
    assert ltr.Workspace(project / copy.path.name).data.path == project.resolve() / "data"


def test_added_questions_outlive_a_move_and_a_new_export(copy, tmp_path_factory):
    copy.update(add=pd.DataFrame({"question_id": ["new"], "title": ["ペンギンの飼い方"]}))
    project = shutil.copytree(copy.path.parent, tmp_path_factory.mktemp("moved") / "project")
    with (project / "data" / "questions.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps({"question_id": "newer", "title": "ペンギンの餌"}) + "\n")
    hits = ltr.Workspace(project / copy.path.name).search("ペンギン", depth=2)
    assert set(hits["question_id"]) == {"new", "newer"}


def test_a_repeated_query_gains_from_its_own_labels(trained):
    queries, qrels = trained.data.queries(), trained.data.qrels()
    assert ndcg(trained.rank(queries), qrels) > 0.93


def test_no_feature_from_labels_counts_them_against_a_question(copy):
    queries, qrels = copy.data.queries(), copy.data.qrels()
    held_out = copy.train(ltr.Recipe(features=["bm25", "trueskill", "irt"])).table["ndcg@10"]
    assert ndcg(copy.rank(queries), qrels) >= held_out["lambdamart"]
    recipe = ltr.Recipe(features=["lexical", "memory"])
    held_out = copy.train(table=copy.features(recipe), model="file").table["ndcg@10"]
    run = copy.rank_table(copy.features(recipe, queries=queries), model="file")
    assert ndcg(run, qrels) >= held_out["lambdamart"]


def test_a_training_that_fails_late_leaves_the_model_in_use(copy):
    before = files_of(copy.path / "models")
    with pytest.raises(ltr.InputError, match="too few"):
        copy.train(ltr.Recipe(features=["lexical"]), folds=999)
    assert files_of(copy.path / "models") == before


def test_the_table_of_training_agrees_with_eval_where_judged_questions_are_absent(copy):
    queries, qrels = copy.data.queries(), copy.data.qrels()
    qrels = pd.concat([qrels, queries[["query_id"]].assign(question_id="absent", grade=2.0)])
    table = copy.train(ltr.Recipe(features=["bm25"], qrels=qrels)).table
    assert table.loc["bm25", "ndcg@10"] == pytest.approx(
        ndcg(copy.rank(queries, model="bm25"), qrels)
    )


@pytest.mark.parametrize(
    "mistake",
    [
        lambda space: ltr.Recipe(labels="click"),
        lambda space: ltr.Recipe(seed=-1),
        lambda space: space.train(folds=2, by="topics"),
        lambda space: space.train(ltr.Recipe(clicks=space.data.qrels())),
        lambda space: space.rank(["年金"], retriever="BM25x"),
        lambda space: space.rank(["年金"], depth=-1),
        lambda space: space.search("年金", depth=0),
    ],
)
def test_a_wrong_argument_is_refused(trained, mistake):
    with pytest.raises(ltr.InputError):
        mistake(trained)


def test_a_moved_export_keeps_removals_and_synonyms_and_another_is_refused(copy, tmp_path):
    (tmp_path / "synonyms.txt").write_text("にゃんこ;年金\n", encoding="cp932")
    ltr.Workspace(copy.path, synonyms=tmp_path / "synonyms.txt", encoding="cp932").index()
    copy.update(remove=["q069"])
    copy.data.questions()[1:].to_parquet(tmp_path / "export_0102.parquet", index=False)
    with pytest.raises(ltr.InputError, match="holds other questions"):
        ltr.Workspace(copy.path, tmp_path / "export_0102.parquet").search("にゃんこ")
    moved = shutil.copytree(copy.data.path, tmp_path / "moved")
    hits = ltr.Workspace(copy.path, moved).search("にゃんこ", depth=99)
    assert "q155" in set(hits["question_id"])
    assert "q069" not in set(hits["question_id"])


def test_indexing_reads_an_edited_synonym_file_again(cli, copy, tmp_path):
    (tmp_path / "synonyms.txt").write_text("にゃんこ,猫\n", encoding="utf-8")
    cli("index", "--workspace", copy.path, "--synonyms", tmp_path / "synonyms.txt")
    (tmp_path / "synonyms.txt").write_text("ぴよぴよ,年金\n", encoding="utf-8")
    cli("index", "--workspace", copy.path)
    assert not ltr.Workspace(copy.path).search("ぴよぴよ", model="bm25").empty


def test_indexing_names_a_word_file_that_is_gone_and_keeps_its_words(cli, copy, tmp_path):
    (file := tmp_path / "synonyms.txt").write_text("にゃんこ,猫\n", encoding="utf-8")
    cli("index", "--workspace", copy.path, "--synonyms", file)
    moved = file.rename(tmp_path / "moved.txt")
    assert "synonyms.txt is gone" in cli("index", "--workspace", copy.path).err
    assert not ltr.Workspace(copy.path).search("にゃんこ", model="bm25").empty
    assert "is gone" not in cli("index", "--workspace", copy.path, "--synonyms", moved).err


def test_indexing_says_when_a_model_must_be_trained_again(cli, copy):
    assert "run `ltr train` again" in cli("index", "--workspace", copy.path, "--language", "en").err


def test_damaged_options_are_named_and_mended(copy):
    data = copy.data.path
    (copy.path / "workspace.json").write_text("{")
    with pytest.raises(ltr.InputError, match="mend it with `ltr index`"):
        ltr.Workspace(copy.path).search("年金")
    ltr.Workspace(copy.path).index()
    assert not ltr.Workspace(copy.path).search("年金").empty

    for path in copy.path.glob("workspace*.json"):
        path.write_text("{")
    with pytest.raises(ltr.InputError, match="add --data"):
        ltr.Workspace(copy.path).index()
    ltr.Workspace(copy.path, data).index()
    assert not ltr.Workspace(copy.path).search("年金").empty


def test_a_filter_that_nothing_passes_is_blamed(cli, trained):
    done = cli("search", "年金", "--category", "年金", "--workspace", trained.path)
    assert (done.out, "'お金と制度 > 年金'" in done.err) == ("", True)


def test_questions_without_ids_keep_their_ids_and_removals_while_their_wording_stays(tmp_path):
    def ids_after(*rows):
        (tmp_path / "faq.csv").write_text("\n".join(["質問,回答", *rows]), encoding="utf-8")
        hits = space.search("傘 休館日 お休み 駐車場", model="bm25")
        return dict(zip(hits["title"], hits["question_id"], strict=True))

    space = ltr.Workspace(tmp_path / "space", tmp_path / "faq.csv")
    first = ids_after("傘の貸出,受付です。", "休館日,月曜日です。", "駐車場,北口です。")
    space.update(remove=[first["駐車場"]])
    later = ids_after(
        "傘の貸出,二階になりました。", "お休みの日,月曜日です。", "駐車場,南口に移りました。"
    )
    assert later.keys() == {"傘の貸出", "お休みの日"}
    assert later["傘の貸出"] == first["傘の貸出"] and later["お休みの日"] not in first.values()
    space.update(add=pd.DataFrame({"質問": ["傘の貸出"], "回答": ["三階です。"]}))
    assert space.search("傘")[["question_id", "best_answer"]].to_numpy().tolist() == [
        [first["傘の貸出"], "三階です。"]
    ]


def test_further_columns_reach_results_and_a_draft_leaves_the_index(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header, rows = (
        "ID,質問,回答,関連ワード,URL,担当課,状態\n",
        "1,傘の貸出,受付です。,雨具,/faq/1,総務課,{}\n",
    )
    Path("faq.csv").write_text(header + rows.format("公開") + "2,休館日,月曜日。,,,,公開", "utf-8")
    assert cli("index", "--data", "faq.csv", "--columns", "担当課=show").code == 0
    (found,) = json.loads(cli("search", "雨具", "--json").out)["results"]
    assert (found["url"], found["担当課"], "雨具" in str(found)) == ("/faq/1", "総務課", False)
    Path("new.csv").write_text(header + rows.format("非公開"), "utf-8")
    assert cli("index", "--add", "new.csv").code == 0
    assert json.loads(cli("search", "傘", "--json").out)["results"] == []


def test_a_plain_article_that_is_added_to_html_ones_is_an_answer_too(tmp_path):
    (tmp_path / "faq.csv").write_text("id,title,body\n1,傘,<p>受付です。</p>\n", "utf-8")
    space = ltr.Workspace(tmp_path / "space", tmp_path / "faq.csv")
    space.update(add=pd.DataFrame({"id": ["2"], "title": ["杖"], "body": ["ありません。"]}))
    assert space.search("杖")["best_answer"].tolist() == ["ありません。"]
