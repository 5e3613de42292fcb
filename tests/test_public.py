"""Every public name teaches its parameters, and refuses the wrong kinds of argument clearly."""

import dataclasses
import inspect
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.online.live import ExperimentLog
from ltr.public import public
from ltr.search.runs import rank_queries

# `ltr` makes these and hands them out, or a user subclasses them, so they take no user's arguments.
NOT_CALLED = {"InputError", "Batch", "Query", "RankingDataset", "SearchResults", "FeatureGroup"}
NOT_CALLED |= {"Learner", "Retriever"}
WRONG = [None, -1, -0.5, "no such thing", b"bytes", object(), [], [object()], {}, {"a": object()}]
WRONG += [pd.DataFrame(), pd.DataFrame({"x": [1.5]}), np.zeros((2, 2)), len]


def methods(kind):
    members = inspect.getmembers(kind, inspect.isfunction)
    return [f"{kind.__name__}.{name}" for name, _ in members if not name.startswith("_")]


METHODS = [*methods(ltr.Workspace), *methods(ltr.Searcher)]
CALLS = [name for name in ltr.__all__ if name not in NOT_CALLED] + METHODS


def parameters(target):
    found = dict(inspect.signature(target).parameters)
    if found.pop("options", None):  # `Workspace.rank` passes them on.
        passed_on = inspect.signature(rank_queries).parameters
        found |= {name: p for name, p in passed_on.items() if p.kind is p.KEYWORD_ONLY}
    return {name: p for name, p in found.items() if name != "self" and not name.startswith("_")}


@pytest.mark.parametrize("name", [*ltr.__all__, *METHODS])
def test_help_teaches_every_parameter(name):
    owner, _, method = name.partition(".")
    target = getattr(getattr(ltr, owner), method) if method else getattr(ltr, owner)
    text = target.__doc__ or ""
    assert text and not text.startswith(f"{name}(")  # That is what a dataclass says by itself.
    if name in CALLS:
        assert [p for p in parameters(target) if not re.search(rf"\b{p}\b", text)] == []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A small site with a model, and a file of each kind."""
    folder, random = tmp_path_factory.mktemp("public"), np.random.default_rng(0)
    (data := folder / "data").mkdir()
    questions = {"question_id": range(24), "title": [f"visa {n % 12} form {n}" for n in range(24)]}
    pd.DataFrame(questions).to_csv(data / "questions.csv", index=False)
    answers = {"question_id": range(24), "user_id": "u", "accepted": [True, False] * 12}
    pd.DataFrame(answers).to_csv(folder / "answers.csv", index=False)
    (data / "queries.tsv").write_text("".join(f"q{n}\tvisa {n}\n" for n in range(12)))
    (data / "qrels.tsv").write_text("".join(f"q{n}\t{n}\t1\n" for n in range(12)))
    space = ltr.Workspace(folder / "workspace", data)
    space.train(ltr.Recipe(["bm25"], retriever="bm25", learner="linear"))
    ltr.write_run(run := space.rank(data / "queries.tsv", depth=4), folder / "run.tsv")
    ltr.write_run(run[["query_id", "question_id"]][::-1], folder / "other.tsv")
    ltr.write_letor(space.features(ltr.Recipe(["bm25"], retriever="bm25")), folder / "features.txt")
    space.train(ltr.Recipe(learner="linear"), model="from-file", table=folder / "features.txt")
    clicks = ltr.simulate_clicks(run, data / "qrels.tsv", impressions=100)
    ltr.write_clicks(clicks, folder / "clicks.tsv")
    ltr.write_clickthrough(ltr.to_clickthrough(clicks), folder / "rates.tsv")
    pd.DataFrame(random.integers(2, size=(30, 4))).add_prefix("i").to_csv(
        folder / "table.csv", index=False
    )
    with ExperimentLog(folder / "log.sqlite") as log:
        log.record_click(log.record_impression("visa", {"a": ["1"], "b": ["1"]}, ["1"]), "1")
    return folder


class Constant(ltr.FeatureGroup):
    name = "constant"

    @classmethod
    def features(cls):
        return [ltr.Feature("constant", "Always 1")]

    def compute(self, batch, state):
        return np.ones((len(batch.docs), 1), np.float32)


def right_arguments(name, space):
    """By parameter. Paths stand wherever frames may, so this also shows that they work."""
    searcher, runs = space.searcher(), ["run.tsv", "other.tsv"]
    queries = searcher.analyse_all(space.data.queries()[:1])
    batch, scores = searcher.retrieve(queries, 3)
    hardness = ltr.HardnessSettings("forests", runs=1, trees=2, folds=2)
    common = {
        **{
            "run": "run.tsv",
            "runs": runs,
            "qrels": "data/qrels.tsv",
            "queries": "data/queries.tsv",
        },
        **{"log": "clicks.tsv", "clicks": "clicks.tsv", "clickthrough": "rates.tsv"},
        **{"text": "visa", "title": "visa", "question_id": "1", "question_ids": ["1"]},
        **{"recipe": ltr.Recipe(["bm25"], retriever="bm25", learner="linear"), "seconds": 0.01},
        **{"design": ltr.Design(50), "path": "written", "index": searcher.index},
        **{"batch": batch, "scores": scores, "docs": np.arange(2), "depth": 3, "explain": False},
    }
    own = {
        "Feature": {"name": "one", "description": "Always 1"},
        "MultileavedList": {"rankings": {"a": ["1", "2"], "b": ["2", "1"]}},
        "Searcher.retrieve": {"queries": queries},
        "Searcher.fit": {"query": queries[0]},
        "Workspace": {"path": "workspace"},
        "Workspace.rank_table": {"table": "features.txt", "model": "from-file"},
        "analyse_live_log": {"path": "log.sqlite"},
        "fit_irt": {"table": "table.csv"},
        "open_folder": {"path": "data"},
        "pair_hardness": {"pairs": "features.txt", "settings": hardness},
        "rate_threads": {"questions": "data/questions.csv", "answers": "answers.csv"},
        "read_candidates": {"path": "run.tsv"},
        "read_click_file": {"path": "clicks.tsv"},
        "read_feature_files": {"paths": [Path("features.txt")]},
        "read_live_log": {"path": "log.sqlite"},
        "read_qrels": {"path": "data/qrels.tsv"},
        "read_queries": {"path": "data/queries.tsv"},
        "read_run": {"path": "run.tsv"},
        "register_group": {"group": Constant},
        "table_hardness": {"table": "table.csv", "settings": hardness},
        "validate_run": {"path": "run.tsv", "candidates": "other.tsv"},
        "write_letor": {"frame": "features.txt"},
    }
    return common, own.get(name, {})


@pytest.mark.parametrize("name", CALLS)
def test_a_wrong_argument_gives_a_result_or_an_input_error(name, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    space, (owner, _, method) = ltr.Workspace("workspace"), name.partition(".")
    instance = {"Workspace": space, "Searcher": space.searcher()}.get(owner)
    call = getattr(instance, method) if method else getattr(ltr, name)
    common, right = right_arguments(name, space)
    for key, parameter in parameters(call).items():
        if parameter.default is parameter.empty or key in ("recipe", "design", "seconds"):
            right.setdefault(key, common.get(key))
    call(**right)

    faults = []
    for key, parameter in parameters(call).items():
        for value in (value for value in WRONG if value is not parameter.default):
            try:
                call(**right | {key: value})
            except ltr.InputError:
                pass
            except Exception as error:
                faults.append(" ".join(f"{key}={value!r:.20}: {error!r:.80}".split()))
    assert not faults, "\n".join(faults)


@public
@dataclasses.dataclass
class Example:
    count: int = 0
    share: float = 0.0
    names: Sequence[str] = ()
    by_name: "Mapping[str, Path | str] | None" = None
    rows: Iterable[tuple[str, int]] = ()
    kind: Literal["a", "b"] = "a"
    flag: bool = False


def test_the_check_follows_pythons_habits():
    rows = iter([("a", 1)])
    Example(np.int64(1), 1, pd.Series(["a"]), {"a": Path()}, rows, "b", np.True_)
    assert list(rows) == [("a", 1)]
    wrong = {"count": 1.5, "share": "1", "names": "q1", "by_name": {"a": 1}, "rows": [("a", "b")]}
    for name, value in (wrong | {"kind": "c", "flag": "no"}).items():
        with pytest.raises(ltr.InputError, match=f"^Example: `{name}` must be .*, not "):
            Example(**{name: value})


def test_runs_and_judgments_may_be_paths_frames_or_dicts(folder):
    run, qrels = ltr.read_run(folder / "run.tsv"), folder / "data" / "qrels.tsv"
    nested = {
        q: dict(zip(r["question_id"], r["score"], strict=True)) for q, r in run.groupby("query_id")
    }
    comparison = ltr.compare(
        [run, str(folder / "run.tsv"), nested], {f"q{n}": {n: 1} for n in range(12)}
    )
    means = comparison.means.set_index("run")["ndcg@10"].to_dict()
    score = ltr.evaluate(folder / "run.tsv", str(qrels))["ndcg@10"].mean()
    assert means == dict.fromkeys(["run 1", str(folder / "run.tsv"), "run 3"], pytest.approx(score))
    assert score > 0.5


def test_results_show_as_tables_in_a_notebook(folder):
    runs = {"<b>new": folder / "run.tsv", "old": folder / "other.tsv"}
    qrels, space = folder / "data" / "qrels.tsv", ltr.Workspace(folder / "workspace")
    experiments = [ltr.multileave(runs, qrels, design=ltr.Design(200, adaptive=a)) for a in (0, 1)]
    for result in (ltr.compare(runs, qrels), *experiments):
        assert "<td>&lt;b&gt;new</td>" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
        assert len(repr(result).splitlines()) < 10
    studies = [
        ltr.fit_irt(folder / "table.csv"),
        ltr.table_hardness(folder / "table.csv", settings=ltr.HardnessSettings(runs=1, trees=2)),
        ltr.estimate_attraction(folder / "clicks.tsv"),
        space.ratings(),
        space.tune(ltr.Recipe(["bm25"], retriever="bm25"), seconds=0.01),
    ]
    assert all("<table" in study._repr_html_() for study in studies)


def test_a_dict_with_tied_scores_is_written_as_it_is_scored(tmp_path):
    run, qrels = {"q": {"a": 1, "b": 1, "c": 2}}, {"q": {"a": 1}}
    ltr.write_run(run, tmp_path / "run")
    for given in (run, tmp_path / "run"):
        assert ltr.evaluate(given, qrels, "mrr")["mrr"].item() == pytest.approx(1 / 3)


def test_a_series_of_queries_keeps_its_ids(trained):
    for queries, id in ((pd.Series({"a": "年金"}), "a"), (pd.Series(["年金"], [7]), "1")):
        assert set(trained.rank(queries, model="bm25")["query_id"]) == {id}


def test_wrong_contents_are_refused(tmp_path):
    pair = pd.DataFrame({"query_id": ["q"], "question_id": "a"})
    thread = pair.assign(asker_id="u", user_id="v", created_at="2020-01-01", accepted="no", score=1)
    for call in (
        lambda: ltr.compare(iter([1, 2]), pair.assign(grade=1)),
        lambda: ltr.write_run(pair.assign(score="high"), tmp_path / "run"),
        lambda: ltr.write_run(pair, tmp_path / "run.json.gz"),
        lambda: ltr.write_qrels(pair.assign(grade=np.nan), tmp_path / "qrels"),
        lambda: ltr.rate_threads(thread, thread),
    ):
        with pytest.raises(ltr.InputError):
            call()
    assert not list(tmp_path.iterdir())
