"""Adapting the encoder, with a tiny one of random weights that knows nothing to begin with."""

import json
import logging
import shutil
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.embeddings import adaptation, encoder
from ltr.features.batch import Batch, Labelled
from ltr.features.semantic import SemanticGroup
from ltr.query.analysis import QueryAnalyser

pytest.importorskip("sentence_transformers", reason="no semantic extra")

TOPICS, SIZE = 12, 360


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """PyTorch's threads spin while they wait for each other: for minutes, on a busy machine."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoder")
    words = [f"{kind}{number}" for kind in ("ask", "say", "type") for number in range(TOPICS)]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    BertTokenizer({word: n for n, word in enumerate(words)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 32}
    config = BertConfig(vocab_size=len(words), num_hidden_layers=1, num_attention_heads=2, **sizes)
    BertModel(config).save_pretrained(folder)
    return str(folder)


def site(folder, answer):
    """Question `n` is about the topic `n % TOPICS`, and shares no word with its answer."""
    rows = [(n, f"ask{n % TOPICS}", answer(n)) for n in range(SIZE)]
    questions = pd.DataFrame(rows, columns=["question_id", "title", "best_answer"])
    questions.to_csv(folder / "questions.csv", index=False)
    return ltr.Workspace(folder / ".ltr", folder, language="en")


def columns(group, state, texts):
    index = group.index
    docs = index.docs_of(str(n) for n in range(TOPICS))
    queries = [QueryAnalyser(index).analyse(text) for text in texts]
    batch = Batch(queries, TOPICS * np.arange(len(texts) + 1), np.tile(docs, len(texts)))
    names = [feature.name for feature in group.features()]
    return batch, pd.DataFrame(group.compute(batch, state), columns=names)


def hits(column):
    """The share of the topics whose query puts that topic's question first."""
    return (column.to_numpy().reshape(TOPICS, TOPICS).argmax(axis=1) == np.arange(TOPICS)).mean()


@pytest.fixture
def quick_learner(monkeypatch):
    monkeypatch.setattr(adaptation, "_LEARNING_RATE", 1e-2)
    monkeypatch.setattr(adaptation, "_EPOCHS", 6)


def test_questions_learn_to_find_their_answers_and_the_model_keeps_that(
    model, tmp_path, quick_learner
):
    space = site(tmp_path, lambda n: f"say{n % TOPICS} number{n}")
    asked = [f"ask{topic}" for topic in range(TOPICS)]
    plain = SemanticGroup(space.index(), model, adapt_seconds=0)
    assert hits(columns(plain, plain.prepare(space.data), asked)[1]["semantic_answer"]) < 0.4
    group = SemanticGroup(space.index(), model)
    state = group.prepare(space.data)
    assert hits(columns(group, state, asked)[1]["semantic_answer"]) > 0.8

    space.train(ltr.Recipe(features=["lexical"], semantic=model))
    before = space.search("ask3")
    encoder._encoders.clear()
    pd.testing.assert_frame_equal(ltr.Workspace(space.path).search("ask3"), before)


def test_an_encoder_that_loses_on_held_out_pairs_is_not_kept(model, tmp_path, quick_learner):
    space = site(tmp_path, lambda n: f"number{n}")  # To the encoder, all answers are the same.
    assert "change" not in SemanticGroup(space.index(), model).prepare(space.data)


def test_adapting_stops_when_its_time_is_up(model, tmp_path, caplog):
    space = site(tmp_path, lambda n: f"say{n % TOPICS} number{n}")
    with caplog.at_level(logging.INFO, "ltr"):
        SemanticGroup(space.index(), model, adapt_seconds=1e-9).prepare(space.data)
    assert "ran out of time after 0 of" in caplog.text


def test_the_end_of_a_long_answer_is_read(model, tmp_path):
    space = site(tmp_path, lambda n: "Filler words. " * 36 + f"Extra. say{n % TOPICS}")
    group = SemanticGroup(space.index(), model, adapt_seconds=0)
    _, table = columns(group, group.prepare(space.data), [f"say{t}" for t in range(TOPICS)])
    assert hits(table["semantic_answer"]) < 0.4
    assert hits(table["semantic_passage"]) == 1


def test_labels_move_queries_towards_their_questions(model, tmp_path):
    space, typed = site(tmp_path, lambda n: ""), [f"type{topic}" for topic in range(TOPICS)]
    group = SemanticGroup(space.index(), model)
    state = group.prepare(space.data)
    batch, untaught = columns(group, state, typed * 20)
    gains = np.tile(np.eye(TOPICS).ravel(), 20)
    state |= group.learn(state, Labelled(batch, gains, np.ones_like(gains), "qrels"))
    assert not untaught["semantic_taught"].any()
    assert hits(columns(group, state, typed)[1]["semantic_taught"]) > 0.8


def test_given_prompts_replace_the_models_own(model):
    plain = encoder.Encoder(encoder.Pin.of(model))
    pin = encoder.Pin.from_array(encoder.pin_for(model, ("ask1 ", "say1 ")).to_array())
    prompted = encoder.Encoder(pin)
    assert pin.identity != plain.pin.identity
    assert prompted.query("type2") == pytest.approx(plain.query("ask1 type2"))
    assert prompted.documents(["type2"]) == pytest.approx(plain.documents(["say1 type2"]))


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_a_checkpoint_in_half_precision_is_adapted(model, tmp_path, quick_learner, precision):
    import torch
    from transformers import BertModel

    half = shutil.copytree(model, tmp_path / "half")
    BertModel.from_pretrained(model).to(getattr(torch, precision)).save_pretrained(half)
    (tmp_path / "site").mkdir()
    space = site(tmp_path / "site", lambda n: f"say{n % TOPICS} number{n}")
    assert np.isfinite(SemanticGroup(space.index(), str(half)).prepare(space.data)["change"]).all()


@pytest.mark.skipif(find_spec("fugashi") is not None, reason="MeCab is installed")
def test_a_tokenizer_that_needs_mecab_names_the_package(model, tmp_path):
    folder = shutil.copytree(model, tmp_path / "mecab", ignore=shutil.ignore_patterns("tokenizer*"))
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    settings = {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    with pytest.raises(ltr.InputError, match="install fugashi"):
        encoder.pin_for(str(folder))
