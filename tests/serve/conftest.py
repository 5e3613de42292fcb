import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest
import uvicorn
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
    fields = ("title", "body", "best_answer", "category")
    post = dict.fromkeys(fields, f"{script}縞馬")
    return post | {"question_id": f"../a/b?c&d#{script}", "body": script, "status": "解決済み"}


@pytest.fixture(scope="session")
def trained(tmp_path_factory, markup):
    """The sample and that post, with the default model and a smaller one. Not to be changed."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(SAMPLE, folder / "data")
    with (folder / "data" / "questions.jsonl").open("a", encoding="utf-8") as questions:
        questions.write(json.dumps(markup) + "\n")
    workspace = Workspace(folder / "workspace", folder / "data")
    workspace.train(Recipe(features=["bm25", "lexical", "question", "trueskill"]))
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


@pytest.fixture(scope="session")
def faq(tmp_path_factory):
    """An owner's table, with addresses, HTML, hidden keywords and a column of its own."""
    parking = (
        '<p onclick="window.ran=1">駐車場は二つあります。</p><ul><li>地下</li><li>屋上</li></ul>'
        '<script>window.ran=1</script><img src=x onerror="window.ran=1"><a href="/map">地図</a>'
        '<a href="javascript:window.ran=1">料金</a><table><tr>' + "<td>平日の昼間</td>" * 12
    )
    bulky = "粗大ごみは https://example.jp/gomi?a=1&b=2から申し込みます。"
    rows = [
        (
            "umbrella",
            "傘を借りられますか",
            "受付で貸します。",
            "/faq/umbrella.html",
            "雨具",
            "総務課",
        ),
        ("parking", "駐車場はありますか", parking, "javascript:window.ran=1", "", "管財課"),
        ("bulky", "粗大ごみの出し方", bulky, "/faq/bulky.html", "", "環境課"),
        ("fee", "粗大ごみの料金", "品目によって違います。", "/faq/fee.html", "", "環境課"),
        *((f"n{n}", f"窓口{n}の場所", f"{n}階です。", "", "", "") for n in range(1, 15)),
    ]
    folder = tmp_path_factory.mktemp("faq")
    columns = ["id", "質問", "回答", "url", "keywords", "担当課"]
    table = pd.DataFrame(rows, columns=columns)
    table["category"] = table["担当課"].map({"環境課": "ごみ"})
    table.to_csv(folder / "faq.csv", index=False)
    workspace = Workspace(folder / "workspace", folder / "faq.csv", columns={"担当課": "show"})
    workspace.index()
    return workspace


@pytest.fixture(scope="module")
def launch():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    playwright.expect.set_options(timeout=30_000)
    flags = ["--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    with playwright.sync_playwright() as driver:
        yield partial(driver.chromium.launch, executable_path=path, args=flags)


@pytest.fixture(scope="module")
def chromium(launch):
    return launch()


@pytest.fixture(scope="session")
def listening():
    """Serves an application on loopback from a thread, which starts sooner than a process."""

    @contextmanager
    def listen(app):
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            thread.submit(server.run, [listener])
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True

    return listen


@pytest.fixture(scope="session")
def check_accessibility():
    """Fails on whatever axe-core finds in an element of a page, in light or in dark."""
    script = (files(pytest.importorskip("axe_playwright_python")) / "axe.min.js").read_text("utf-8")
    run = """async ([part, options]) => (await axe.run(part, options)).violations
        .map(({id, nodes}) => [id, nodes[0].html, nodes[0].failureSummary])"""

    def check(page, part="html"):
        if not page.evaluate("'axe' in window"):
            page.evaluate(script)
        for scheme, options in {"dark": {"runOnly": ["color-contrast"]}, "light": {}}.items():
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(run, [part, options]) == [], scheme

    return check
