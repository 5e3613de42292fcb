import json
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import ltr
from ltr.learn.recipe import Recipe
from ltr.serve.app import create_app
from ltr.workspace import Workspace

SAMPLE = Path(ltr.__file__).parent / "sample"


@pytest.fixture(scope="session")
def markup():
    """A post with markup in every field. Any piece of it that runs sets `window.ran`."""
    script = "\"'></title><script>window.ran=1</script><img src=x onerror=window.ran=1>"
    fields = ("title", "body", "best_answer", "category", "status")
    post = dict.fromkeys(fields, f"{script}縞馬")
    return post | {"question_id": f"../a/b?c&d#{script}", "body": script}


@pytest.fixture(scope="session")
def trained(tmp_path_factory, markup):
    """The sample and that post, with the default model and a smaller one. Not to be changed."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(SAMPLE, folder / "data")
    with (folder / "data" / "questions.jsonl").open("a", encoding="utf-8") as questions:
        questions.write(json.dumps(markup) + "\n")
    workspace = Workspace(folder / "workspace", folder / "data")
    workspace.train()
    workspace.train(Recipe(features=["bm25", "popularity"]), model="small")
    return workspace


@pytest.fixture
def workspace(trained, tmp_path):
    """A copy that a test may change."""
    logs = shutil.ignore_patterns("*.sqlite*")
    shutil.copytree(trained.path.parent, tmp_path, ignore=logs, dirs_exist_ok=True)
    return Workspace(tmp_path / "workspace")


@pytest.fixture(scope="session")
def queries(trained):
    return trained.data.queries()["text"].tolist()[::6]


@pytest.fixture
def client_of():
    """The application in this process."""
    sites = []

    def make(workspace, *models, **options):
        app = create_app(workspace, models, **options)
        sites.append(app.state.site)
        return TestClient(app)

    yield make
    for site in sites:
        site.close()


@pytest.fixture(scope="session")
def client(trained):
    with TestClient(create_app(trained)) as client:
        yield client
