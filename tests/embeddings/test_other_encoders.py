import re

import pandas as pd
import pytest

import ltr
from ltr.embeddings.encoder import Encoder, Pin, _encoders, encoder_for
from ltr.features.semantic import DEFAULT_MODEL
from ltr.index.keys import hash_strings
from ltr.storage import read_arrays

sentence_transformers = pytest.importorskip("sentence_transformers", reason="no semantic extra")

TITLES = ["愛犬が餌を食べない", "確定申告の期限", "電車の定期券を払い戻す", "夜に眠れない"]
SEMANTIC = ltr.Recipe(features=["lexical"], semantic=DEFAULT_MODEL)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("semantic")
    pd.DataFrame({"question_id": list("abcd"), "title": TITLES}).to_csv(
        folder / "questions.csv", index=False
    )
    space = ltr.Workspace(folder / ".ltr", folder)
    space.train(SEMANTIC)
    return space


def test_a_question_without_a_shared_word_is_found(space):
    assert space.search("my dog will not eat", model="bm25").empty
    assert space.search("my dog will not eat")["question_id"][0] == "a"
    assert space.search("insomnia")["question_id"][0] == "d"


def test_cosines_are_the_models_own(space):
    table = space.features(SEMANTIC, queries=["税金"]).sort_values("question_id")
    model = encoder_for(Pin.of(DEFAULT_MODEL)).network
    expected = model.similarity(model.encode(["税金"]), model.encode(TITLES))[0]
    assert table["semantic_question"].tolist() == pytest.approx(expected.tolist(), abs=1e-5)


def test_an_update_encodes_only_what_is_new(space, monkeypatch):
    space.search("犬")
    encoder, encoded = encoder_for(Pin.of(DEFAULT_MODEL)), []
    documents = encoder.documents
    monkeypatch.setattr(
        encoder, "documents", lambda texts: encoded.extend(texts) or documents(texts)
    )
    space.update(add=pd.DataFrame({"question_id": ["e"], "title": ["パスポートの更新"]}))
    assert space.search("renew a passport")["question_id"][0] == "e"
    assert encoded == ["パスポートの更新"]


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


def test_a_hub_model_is_loaded_at_the_commit_of_its_training(monkeypatch):
    pin = Pin.from_array(Pin.of(DEFAULT_MODEL).to_array())
    assert re.fullmatch("[0-9a-f]{40}", pin.revision)
    monkeypatch.setattr(sentence_transformers, "SentenceTransformer", lambda _, revision: revision)
    assert Encoder(pin).network == pin.revision


def test_damaged_vectors_are_encoded_again(small_space):
    before = small_space.search("犬")
    for path in small_space.path.rglob("*.npy"):
        if "embedding" in str(path.relative_to(small_space.path)):
            path.write_bytes(path.read_bytes()[:-8] + b"damaged!")
    pd.testing.assert_frame_equal(ltr.Workspace(small_space.path).search("犬"), before)


def test_the_vectors_of_a_removed_question_leave_the_disk(small_space):
    reader = ltr.Workspace(small_space.path).searcher()
    small_space.update(remove=["a"])
    reader.search("犬")  # It still has the question, and must not store its vectors again.
    kept = hash_strings("bcd")
    (part,) = small_space.path.rglob("part-*")
    assert sorted(read_arrays(part)["questions"]) == sorted(kept)


@pytest.mark.parametrize("name", ["document", "passage"])
def test_a_local_folder_is_used_with_its_own_prompts(tmp_path, name):
    model = save_small_model(tmp_path, prompts={"query": "質問: ", name: "文書: "})
    encoder = Encoder(Pin.of(str(tmp_path)))
    expected = model.encode(["質問: 犬", "文書: 犬"], normalize_embeddings=True)
    assert encoder.queries(["犬"])[0] == pytest.approx(expected[0], abs=1e-6)
    assert encoder.documents(["犬"])[0] == pytest.approx(expected[1], abs=1e-6)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(ltr.InputError, match="cannot load the embedding model"):
        Encoder(Pin.of(str(tmp_path))).queries(["犬"])
