"""Encoders that sentence-transformers runs."""

import json
import re

import pandas as pd
import pytest

import ltr
from ltr.embeddings import encoder
from ltr.embeddings.encoder import Encoder, Pin, _encoders, pin_for

sentence_transformers = pytest.importorskip("sentence_transformers", reason="no semantic extra")

TITLES = ["愛犬が餌を食べない", "確定申告の期限", "電車の定期券を払い戻す", "夜に眠れない"]


def save_small_model(folder, **options):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models

    characters = sorted(set("".join(TITLES) + "質問文書: "))
    tokenizer = Tokenizer(models.BPE({c: n for n, c in enumerate(characters)}, []))
    modules = [StaticEmbedding(tokenizer, embedding_dim=64)]
    model = sentence_transformers.SentenceTransformer(modules=modules, **options)
    model.save(str(folder), create_model_card=False)
    return model


@pytest.fixture
def small_space(tmp_path, monkeypatch):
    """Trained with a model that a relative path names."""
    save_small_model(tmp_path / "model")
    questions = pd.DataFrame({"question_id": list("abcd"), "title": TITLES})
    questions.to_csv(tmp_path / "questions.csv", index=False)
    monkeypatch.chdir(tmp_path)
    space = ltr.Workspace(tmp_path / ".ltr", tmp_path / "questions.csv")
    space.train(ltr.Recipe(features=["lexical"], semantic="model"))
    assert space.search("犬")["question_id"][0] == "a"
    monkeypatch.chdir(tmp_path.parent)
    _encoders.clear()
    return ltr.Workspace(space.path)


def test_a_relative_path_works_from_another_folder(small_space):
    assert small_space.search("犬")["question_id"][0] == "a"


def test_a_folder_whose_weights_have_changed_is_refused(small_space, tmp_path):
    save_small_model(tmp_path / "model")
    with pytest.raises(ltr.InputError, match="has changed or gone since training"):
        small_space.search("犬")


def test_a_plain_training_keeps_the_encoder(small_space):
    pin = small_space.searcher().embeddings.encoder.pin
    small_space.train()
    assert small_space.searcher().embeddings.encoder.pin == pin


def test_cosines_are_the_models_own(small_space, tmp_path):
    recipe = ltr.Recipe(features=["lexical"], semantic=str(tmp_path / "model"))
    table = small_space.features(recipe, queries=["犬の餌"]).sort_values("question_id")
    model = sentence_transformers.SentenceTransformer(str(tmp_path / "model"))
    expected = model.similarity(model.encode(["犬の餌"]), model.encode(TITLES))[0]
    assert table["semantic_question"].tolist() == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_hub_model_is_loaded_at_the_commit_of_its_training(monkeypatch):
    asked = []

    def absent(name, revision, **_):
        asked.append((name, revision))
        raise OSError("absent")

    monkeypatch.setattr(sentence_transformers, "SentenceTransformer", absent)
    monkeypatch.setattr(encoder, "_load_tokenizer", lambda *_: None)
    with pytest.raises(ltr.InputError):
        Encoder(Pin("some/model", "abc123")).query("犬")
    assert set(asked) == {("some/model", "abc123")}


@pytest.mark.parametrize(
    ("name", "query", "document"),
    [
        ("ruri-v3-30m", "検索クエリ: ", "検索文書: "),
        ("multilingual_e5_small", "query: ", "passage: "),
        ("multilingual-e5-large-instruct", "Instruct: .*\nQuery: ", ""),
        ("unknown", "", ""),
    ],
)
def test_training_prints_the_prompts_in_use(tmp_path, caplog, name, query, document):
    save_small_model(tmp_path / name)
    prompts = pin_for(str(tmp_path / name)).prompts
    assert re.fullmatch(query, prompts[0]) and prompts[1] == document
    assert f"{prompts[0]!r} for a query and {document!r} for a document" in caplog.text


def test_a_released_pin_keeps_the_prompts_that_its_release_gave_it(tmp_path):
    model = save_small_model(tmp_path / "ruri-base")
    stored = json.loads(Pin.of(str(tmp_path / "ruri-base")).to_array().tobytes())
    released = Pin(stored["model"], stored["revision"], None, "")
    expected = model.encode("文章: 犬", normalize_embeddings=True)
    assert Encoder(released).documents(["犬"])[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["document", "passage"])
def test_a_local_folder_is_used_with_its_own_prompts(tmp_path, name):
    model = save_small_model(tmp_path, prompts={"query": "質問: ", name: "文書: "})
    loaded = Encoder(pin_for(str(tmp_path)))
    expected = model.encode(["質問: 犬", "文書: 犬"], normalize_embeddings=True)
    assert loaded.query("犬") == pytest.approx(expected[0], abs=1e-6)
    assert loaded.documents(["犬"])[0] == pytest.approx(expected[1], abs=1e-6)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(ltr.InputError, match="cannot load the embedding model"):
        Encoder(Pin.of(str(tmp_path))).query("犬")
