import gc
import weakref

import pandas as pd
import pytest

from ltr.index.reader import current_generation
from ltr.serve.reloading import Reloader
from ltr.serve.schemas import Search
from ltr.workspace import Workspace

NEW = pd.DataFrame({"question_id": ["new"], "title": ["麒麟の首"]})


def found(reloader, text):
    return [result.question_id for result in reloader.searcher.search(Search(q=text))[0]]


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20])


def damage_model(workspace):
    cut_short(workspace.path / "models" / "default.json")


def damage_new_index(workspace):
    generation = workspace.update(add=NEW).generation
    cut_short(workspace.path / "index" / "generations" / generation / "contents.json")


def index_other_questions(workspace):
    NEW.to_csv(workspace.path.parent / "questions.csv", index=False)
    Workspace(workspace.path, workspace.path.parent / "questions.csv").index()


@pytest.mark.parametrize("spoil", [damage_model, damage_new_index, index_other_questions])
def test_the_last_good_one_keeps_serving(client_of, workspace, spoil, caplog):
    client = client_of(workspace)
    reloader = client.app.state.site.reloader
    before = found(reloader, "犬 しつけ")
    spoil(workspace)
    generation = current_generation(workspace.path / "index")
    reloader.refresh()
    reloader.refresh()
    assert found(reloader, "犬 しつけ") == before
    assert caplog.text.count("Still serving") == 1
    assert current_generation(workspace.path / "index") == generation
    health = client.get("/api/health")
    assert health.json()["status"] == "degraded" and "/" not in health.text


def test_a_mended_model_clears_the_problem(workspace):
    reloader, path = Reloader(workspace), workspace.path / "models" / "default.json"
    whole = path.read_bytes()
    cut_short(path)
    reloader.refresh()
    assert reloader.refusal
    path.write_bytes(whole)
    reloader.refresh()
    assert reloader.refusal is None


def test_new_synonyms_are_picked_up(workspace, tmp_path):
    reloader = Reloader(workspace, ["bm25"])
    assert not found(reloader, "zzzzqqq")
    (tmp_path / "synonyms.txt").write_text("zzzzqqq,犬\n", "utf-8")
    Workspace(workspace.path, synonyms=tmp_path / "synonyms.txt").index()
    reloader.refresh()
    assert found(reloader, "zzzzqqq") == found(reloader, "犬")


def test_the_old_index_is_let_go_without_the_garbage_collector(workspace):
    """The server freezes the collector, and an index that is held cannot be deleted."""
    reloader = Reloader(workspace)
    old = weakref.ref(reloader.searcher.index)
    workspace.update(add=NEW)
    gc.collect()
    gc.freeze()
    try:
        reloader.refresh()
        assert found(reloader, "麒麟")[0] == "new"
        assert old() is None
    finally:
        gc.unfreeze()
