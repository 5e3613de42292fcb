import pandas as pd
import pytest

import ltr
from ltr.features import embeddings
from ltr.features.semantic import DEFAULT_MODEL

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
    model = embeddings.encoder_for(DEFAULT_MODEL).network
    expected = model.similarity(model.encode(["税金"]), model.encode(TITLES))[0]
    assert table["semantic_question"].tolist() == pytest.approx(expected.tolist(), abs=1e-5)


def test_an_update_encodes_only_what_is_new(space, monkeypatch):
    space.search("犬")
    encoder, encoded = embeddings.encoder_for(DEFAULT_MODEL), []
    documents = encoder.documents
    monkeypatch.setattr(
        encoder, "documents", lambda texts: encoded.extend(texts) or documents(texts)
    )
    space.update(add=pd.DataFrame({"question_id": ["e"], "title": ["パスポートの更新"]}))
    assert space.search("renew a passport")["question_id"][0] == "e"
    assert encoded == ["パスポートの更新"]


def test_a_local_folder_is_used_with_its_own_prefixes(tmp_path):
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    tokenizer = embeddings.encoder_for(DEFAULT_MODEL).network.tokenizer
    prompts = {"query": "質問: ", "document": "文書: "}
    modules = [StaticEmbedding(tokenizer, embedding_dim=8)]
    model = sentence_transformers.SentenceTransformer(modules=modules, prompts=prompts)
    model.save(str(tmp_path))
    encoder = embeddings.Encoder(str(tmp_path))
    expected = model.encode(["質問: 犬", "文書: 犬"], normalize_embeddings=True)
    assert encoder.query("犬") == pytest.approx(expected[0], abs=1e-6)
    assert encoder.documents(["犬"])[0] == pytest.approx(expected[1], abs=1e-6)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(ltr.InputError, match="cannot load the embedding model"):
        embeddings.Encoder(str(tmp_path)).query("犬")
