"""A collection's vectors: what is encoded when, and what stays on the disk."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xxhash

import ltr
from ltr.embeddings import questions
from ltr.embeddings.encoder import DEFAULT
from ltr.embeddings.questions import Embeddings

SIZE, DIMENSIONS = 2_100, 30  # Large enough for an update to stay pending.


class RandomEncoder:
    """A text's vector is drawn at random, with the text as the seed."""

    pin = DEFAULT

    def __init__(self, fails_after=None):
        self.encoded, self.fails_after = [], fails_after

    def query(self, text):
        random = np.random.default_rng(xxhash.xxh32_intdigest(text.encode()))
        vector = random.normal(size=DIMENSIONS).astype(np.float32)
        return vector / np.linalg.norm(vector)

    def documents(self, texts):
        if self.fails_after in texts:
            raise KeyboardInterrupt
        self.encoded += texts
        return np.array([self.query(text) for text in texts])


def table(numbers, word="title"):
    rows = [(str(n), f"{word} {n}", f"answer {n}", "odd" if n % 2 else "even") for n in numbers]
    return pd.DataFrame(rows, columns=["question_id", "title", "best_answer", "category"])


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    table(range(SIZE)).to_csv(folder / "questions.csv", index=False)
    ltr.Workspace(folder / "ws", folder / "questions.csv", language="en").index()
    return folder / "ws"


@pytest.fixture
def space(indexed, tmp_path):
    return ltr.Workspace(shutil.copytree(indexed, tmp_path / "ws"))


def encoded_by_opening(space):
    embeddings = Embeddings(space.current_index(), RandomEncoder())
    embeddings.encode()
    return sorted(embeddings.encoder.encoded)


def store_of(space):
    (path,) = space.path.glob("index/embeddings/[!.]*")
    return path


def is_on_disk(space, text):
    return questions._rounded(RandomEncoder().query(text)).tobytes() in store_of(space).read_bytes()


def test_cosines_and_neighbours_are_those_of_plain_arithmetic(space):
    encoder, index = RandomEncoder(), space.current_index()
    embeddings, docs = Embeddings(index, encoder), index.docs_of(map(str, range(SIZE)))
    titles = np.array([encoder.query(f"title {n}") for n in range(SIZE)])
    wholes = np.array([encoder.query(f"title {n} answer {n}") for n in range(SIZE)])
    for seed in range(5):
        wanted = encoder.query(f"query {seed}")
        expected = np.column_stack([titles @ wanted, wholes @ wanted, wholes @ wanted])
        assert embeddings.cosines(wanted, docs) == pytest.approx(expected, abs=1e-4)
        best = np.argsort(-(expected[:, 0] + expected[:, 1] / 2))
        found = set(embeddings.nearest(wanted, 100))
        assert len(found) == 100 and set(docs[best[:95]]) <= found <= set(docs[best[:105]])
    odd = embeddings.nearest(wanted, SIZE, ltr.Filter(categories=["odd"]))
    assert set(odd) == set(docs[1::2])


def test_given_questions_are_encoded_without_the_rest(space):
    embeddings = Embeddings(space.current_index(), RandomEncoder())
    embeddings.cosines(embeddings.encoder.query("x"), embeddings.index.docs_of(["7"]))
    assert embeddings.encoder.encoded == ["title 7", "title 7 answer 7"]


def test_after_an_update_only_new_texts_are_encoded_and_old_ones_leave_the_disk(space):
    encoded_by_opening(space)
    assert is_on_disk(space, "title 1") and is_on_disk(space, "title 2")
    added = pd.concat([table([2], "edited"), table([3, SIZE])])
    space.update(add=added, remove=["1"])
    assert not is_on_disk(space, "title 1") and not is_on_disk(space, "title 2")
    assert encoded_by_opening(space)[::2] == ["edited 2", f"title {SIZE}"]
    assert encoded_by_opening(space) == []


def test_a_reader_of_the_old_index_does_not_bring_a_removed_question_back(space):
    old = Embeddings(space.current_index(), RandomEncoder())
    space.update(remove=["1"])
    old.encode()
    assert is_on_disk(space, "title 2") and not is_on_disk(space, "title 1")


def test_a_reader_outlasts_the_compaction_of_the_file(space):
    old = Embeddings(space.current_index(), RandomEncoder())
    old.encode()
    size, last = store_of(space).stat().st_size, old.index.docs_of([str(SIZE - 1)])
    space.update(remove=[str(n) for n in range(SIZE - 100)])
    assert store_of(space).stat().st_size == size * 100 // SIZE
    assert encoded_by_opening(space) == []
    assert old.cosines(old.encoder.query(f"title {SIZE - 1}"), last)[0, 0] > 0.999


def test_a_backup_copied_over_the_file_gives_no_wrong_vectors(space):
    live = Embeddings(space.current_index(), RandomEncoder())
    live.encode()
    np.fromfile(store_of(space), np.uint8).reshape(SIZE, -1)[::-1].tofile(store_of(space))
    assert live.cosines(live.encoder.query("title 5"), live.index.docs_of(["5"]))[0, 0] > 0.999


def test_interrupted_encoding_carries_on(space):
    index = space.current_index()
    late = index.rows([SIZE - 1])[0]["title"]
    with pytest.raises(KeyboardInterrupt):
        Embeddings(index, RandomEncoder(fails_after=late)).encode()
    assert len(encoded_by_opening(space)) == 2 * (SIZE % questions._QUESTIONS_A_TASK)


def test_damaged_and_half_written_records_are_encoded_again(space):
    encoded_by_opening(space)
    content = bytearray(store_of(space).read_bytes()[:-5])
    content[50] ^= 1
    store_of(space).write_bytes(content)
    assert len(encoded_by_opening(space)) == 2 * 2
    assert encoded_by_opening(space) == []


def test_a_workspace_that_cannot_be_written_is_searched_all_the_same(space, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    index = space.current_index()
    monkeypatch.setattr(Path, "touch", refuse)
    embeddings = Embeddings(index, RandomEncoder())
    assert index.docs_of(["5"]) in embeddings.nearest(embeddings.encoder.query("title 5"), 3)


def test_long_encoding_says_how_long_it_will_take(space, monkeypatch, caplog):
    monkeypatch.setattr(questions, "_SECONDS_BEFORE_ESTIMATE", 0)
    with caplog.at_level(logging.INFO, "ltr"):
        encoded_by_opening(space)
    assert caplog.text.count("Encoding 2,100 questions takes about") == 1


def test_a_cluster_gives_the_same_vectors(default_encoder, tmp_path):
    distributed = pytest.importorskip("distributed")
    table(range(20)).to_csv(tmp_path / "questions.csv", index=False)
    index = ltr.Workspace(tmp_path / "ws", tmp_path / "questions.csv", language="en").index()
    embeddings = Embeddings(index, default_encoder)
    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with distributed.LocalCluster(n_workers=1, dashboard_address=None, **options) as cluster:
        embeddings.encode(scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks
    expected = default_encoder.query("title 3")
    assert embeddings.vectors(index.docs_of(["3"]))[0][0] == pytest.approx(expected, abs=1e-4)


def test_reranking_given_lists_never_asks_for_the_whole_collection(
    default_encoder, openliveq, tmp_path, monkeypatch
):
    asked, encode = [], Embeddings.encode
    monkeypatch.delattr(Embeddings, "nearest")
    monkeypatch.setattr(
        Embeddings, "encode", lambda self, docs=None, **_: asked.append(docs) or encode(self, docs)
    )
    space = ltr.Workspace(tmp_path, openliveq)
    space.train(ltr.Recipe(semantic=True, adapt_seconds=0, learner="linear"))
    assert len(space.rank(ltr.read_queries(openliveq / "OpenLiveQ-queries-test.tsv")))
    assert asked and all(docs is not None for docs in asked)
