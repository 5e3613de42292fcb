import contextlib
import io
import json
import logging
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ltr
from ltr.cli.main import main
from ltr.progress import log

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Tests train without the encoder unless they use the fixture `encoder`, so they need no hub.
os.environ["LTR_SEMANTIC"] = "off"


@pytest.fixture(scope="session")
def default_encoder():
    """Skips where the model cannot be had. For a wider fixture, with `Recipe(semantic=True,
    adapt_seconds=0)`, which gives the same model as a plain training."""
    from ltr.embeddings.encoder import DEFAULT, encoder_for

    try:
        return encoder_for(DEFAULT)
    except ltr.InputError as error:
        pytest.skip(str(error))


@pytest.fixture
def encoder(default_encoder, monkeypatch):
    """In this test, a plain training uses the encoder, as it does for users."""
    monkeypatch.delenv("LTR_SEMANTIC")
    return default_encoder


@pytest.fixture(scope="session")
def public_data():
    """Finds a public data set, or skips: none is shipped with the project."""

    def find(name):
        if not (PUBLIC_DATA / name).exists():
            pytest.skip(f"the public data set {name} is not in ../shared/data")
        return PUBLIC_DATA / name

    return find


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cli():
    """Runs `ltr` in this process, as typed."""

    def run(*arguments):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in "12")
        with (
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            patch.setattr(sys, "argv", ["ltr", *map(str, arguments)])
            try:
                with pytest.raises(SystemExit) as stop:
                    main()
            finally:
                log.handlers, log.propagate = [], True
                log.setLevel(logging.NOTSET)
        return Finished(stop.value.code or 0, *(s.buffer.getvalue().decode() for s in (out, err)))

    return run


@pytest.fixture(scope="session")
def sample():
    """The bundled sample's folder."""
    return Path(ltr.__file__).parent / "sample"


@pytest.fixture(scope="session")
def split_sample(sample, tmp_path_factory):
    """The sample as a data folder without every third query, which `test_*` holds."""
    folder = tmp_path_factory.mktemp("サンプル")
    for name in ("questions.jsonl", "answers.csv"):
        shutil.copy(sample / name, folder)
    queries, qrels = ltr.read_queries(sample / "queries.tsv"), ltr.read_qrels(sample / "qrels.tsv")
    test = queries[2::3]
    is_test = qrels["query_id"].isin(test["query_id"])
    training = queries.drop(test.index)[["query_id", "text"]]
    training.to_csv(folder / "queries.tsv", sep="\t", header=False, index=False)
    ltr.write_qrels(qrels[~is_test], folder / "qrels.tsv")
    return SimpleNamespace(folder=folder, test_queries=test, test_qrels=qrels[is_test])


@pytest.fixture(scope="session")
def trained(split_sample, tmp_path_factory):
    """A workspace with a default model. Tests that change it work on a copy."""
    workspace = ltr.Workspace(tmp_path_factory.mktemp("作業場"), split_sample.folder)
    workspace.train()
    return workspace


@pytest.fixture(scope="session")
def openliveq(sample, tmp_path_factory):
    """The sample in OpenLiveQ's files, behind an engine that ranks at random.

    Clicks follow the grades and fall steeply with rank; test queries have them too.
    """
    folder, random = tmp_path_factory.mktemp("openliveq"), np.random.default_rng(0)
    space = ltr.Workspace(tmp_path_factory.mktemp("engine"), sample)
    queries, qrels = space.data.queries(), space.data.qrels()
    rows = space.rank(queries, model="bm25", depth=20).sample(frac=1, random_state=0)
    rows = rows.sort_values("query_id", kind="stable")
    rows["rank"] = rows.groupby("query_id").cumcount() + 1
    rows = rows.merge(space.data.questions()).merge(qrels, how="left").fillna({"grade": 0})
    rows["snippet"] = rows["best_answer"].str[:30] + "..."
    rows["updated"] = rows["updated_at"].dt.strftime("%Y/%m/%d %H:%M:%S")
    rows["ctr"] = random.binomial(200, (0.03 + 0.3 * rows["grade"]) / rows["rank"] ** 0.8) / 200
    rows["female"] = np.where(rows["category"].str.contains("料理"), 0.8, 0.4)
    rows = rows.assign(male=1 - rows["female"], none=0, half=0.5)
    rows = rows.astype({"answer_count": int, "view_count": int})

    def write(name, table, columns):
        lines = table[columns.split()].astype(str).agg("\t".join, axis=1)
        (folder / f"OpenLiveQ-{name}.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")

    listing = "query_id rank question_id title snippet status updated answer_count view_count"
    write("question-data", rows, f"{listing} category body best_answer")
    clicks = "query_id question_id rank ctr male female none none half half none none none"
    write("clickthrough", rows, clicks)
    for name, part in (("train", queries.drop(queries.index[2::3])), ("test", queries[2::3])):
        write(f"queries-{name}", part, "query_id text")
        listed = rows[rows["query_id"].isin(part["query_id"])]
        write(f"questions-{name}", listed, "query_id question_id")
    return folder


@pytest.fixture(scope="session")
def workspace_of(tmp_path_factory):
    """Indexes questions that are given as rows, or as titles, which are then their ids too."""

    def make(questions, **options):
        folder = tmp_path_factory.mktemp("questions")
        rows = ({"question_id": q, "title": q} if isinstance(q, str) else q for q in questions)
        (folder / "data").mkdir()
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        (folder / "data" / "questions.jsonl").write_text(lines, encoding="utf-8")
        space = ltr.Workspace(folder / "workspace", folder / "data", **options)
        space.index()
        return space

    return make
