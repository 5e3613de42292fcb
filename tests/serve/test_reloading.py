import gc
import shutil
import weakref

import pandas as pd
import pytest

from eval.speed.served import wait_for
from ltr.index.reader import current_generation
from ltr.learn.recipe import Recipe
from ltr.serve.workers import Reader
from ltr.workspace import Workspace

NEW = pd.DataFrame({"question_id": ["new"], "title": ["麒麟の首"]})
GROUP = """
import numpy as np
import ltr

class Own(ltr.FeatureGroup):
    name = "own_of_the_server"

    @classmethod
    def features(cls):
        return [ltr.Feature("own_views", "How often it was viewed.")]

    def compute(self, batch, state):
        return np.nan_to_num(self.index.view_count[batch.docs])[:, None] * {sign}
"""


def found(client, text):
    results = client.get("/api/search", params={"q": text}).json()["results"]
    return [result["question_id"] for result in results]


def health(client):
    return client.get("/api/health").json()


def flip_a_bit(folder):
    """In the middle of the largest file, which only a checksum can notice."""
    path = max(folder.rglob("*"), key=lambda path: path.is_file() and path.stat().st_size)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def cut_model_short(workspace):
    path = workspace.path / "models" / "default.json"
    path.write_bytes(path.read_bytes()[:20])


def publish_a_damaged_index(workspace):
    other = shutil.copytree(workspace.path, workspace.path.with_name("other"))
    Workspace(other).update(add=NEW)
    flip_a_bit(other / "index")
    without_manifest = shutil.ignore_patterns("manifest.json")
    shutil.copytree(
        other / "index", workspace.path / "index", ignore=without_manifest, dirs_exist_ok=True
    )
    (other / "index" / "manifest.json").replace(workspace.path / "index" / "manifest.json")


def index_other_questions(workspace, question):
    NEW.to_csv(workspace.path.parent / "questions.csv", index=False)
    Workspace(workspace.path, workspace.path.parent / "questions.csv").index(replace=True)


def remove_under_a_damaged_model(workspace, question):
    cut_model_short(workspace)
    workspace.update(remove=[question])


@pytest.mark.parametrize("spoil", [cut_model_short, publish_a_damaged_index])
def test_the_last_good_one_keeps_serving(client_of, workspace, spoil, caplog):
    client = client_of(workspace)
    before = found(client, "犬 しつけ")
    spoil(workspace)
    generation = current_generation(workspace.path / "index")
    wait_for(lambda: health(client)["status"] == "degraded")
    assert found(client, "犬 しつけ") == before and not found(client, "麒麟")
    assert caplog.text.count("Still serving") == 1
    assert current_generation(workspace.path / "index") == generation
    assert "/" not in client.get("/api/health").text


@pytest.mark.parametrize("withdraw", [index_other_questions, remove_under_a_damaged_model])
def test_a_withdrawn_question_goes_even_if_the_model_is_refused(client_of, workspace, withdraw):
    client = client_of(workspace)
    first = found(client, "犬 しつけ")[0]
    withdraw(workspace, first)
    wait_for(lambda: health(client)["models"] == {"bm25": ""})
    assert first not in found(client, "犬 しつけ") and health(client)["status"] == "degraded"


def test_a_mended_model_clears_the_problem(client_of, workspace):
    client, path = client_of(workspace), workspace.path / "models" / "default.json"
    whole = path.read_bytes()
    cut_model_short(workspace)
    wait_for(lambda: health(client)["problems"])
    path.write_bytes(whole)
    assert wait_for(lambda: health(client)["status"] == "ok")


def test_a_search_of_other_data_does_not_switch_the_collection(client_of, workspace, cli):
    client, other = client_of(workspace, "bm25"), workspace.path.with_name("other.csv")
    NEW.to_csv(other, index=False)
    before = health(client)
    for command in (["search", "麒麟"], ["serve", "--port", 0]):
        assert cli(*command, "--workspace", workspace.path, "--data", other).code == 2
    assert current_generation(workspace.path / "index") == before["index"]
    assert health(client) == before and not found(client, "麒麟")


def test_new_synonyms_are_picked_up(client_of, workspace, tmp_path):
    client = client_of(workspace, "bm25")
    assert not found(client, "zzzzqqq")
    (tmp_path / "synonyms.txt").write_text("zzzzqqq,犬\n", "utf-8")
    Workspace(workspace.path, synonyms=tmp_path / "synonyms.txt").index()
    assert wait_for(lambda: found(client, "zzzzqqq"))[:5] == found(client, "犬")[:5]


def test_an_edited_feature_group_is_served_once_it_is_trained(client_of, workspace, tmp_path):
    def train(sign):
        (tmp_path / "own.py").write_text(GROUP.format(sign=sign))
        recipe = Recipe(features=[f"{tmp_path / 'own.py'}:Own", "bm25"])
        workspace.train(recipe, model="own")
        return workspace.search("犬", model="own")["score"].tolist()

    train(1)
    client = client_of(workspace, "own", workers=1)
    before, expected = health(client)["models"], train(-1000)
    wait_for(lambda: health(client)["models"] != before)
    results = client.get("/api/search?q=犬").json()["results"]
    assert [result["score"] for result in results] == expected


def test_the_old_index_is_let_go_without_the_garbage_collector(workspace):
    """An index that is still held keeps its files, and a removed question's text, on the disk."""
    reader = Reader(workspace.path, ())
    reader.poll()
    old = weakref.ref(reader.ask(lambda snapshot: snapshot.index))
    generation = workspace.update(add=NEW).generation
    gc.collect()
    gc.freeze()
    try:
        wait_for(lambda: reader.poll().contents.generation == generation)
        assert old() is None
    finally:
        gc.unfreeze()


def test_every_worker_reloads(workspace, client_of):
    client = client_of(workspace, workers=2)
    size = workspace.update(add=NEW).size
    wait_for(lambda: health(client)["questions"] == size)  # Both have loaded it.
    assert all("new" in found(client, "麒麟") for _ in range(10))
