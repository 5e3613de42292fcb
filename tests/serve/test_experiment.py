import json
import re
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from eval.speed.served import wait_for
from ltr.errors import InputError
from ltr.learn.recipe import Recipe
from ltr.online.live import read_impressions
from ltr.online.log.live_results import analyse_live_log


@pytest.fixture
def seeded_pages(monkeypatch):
    """A mixed page is drawn from its impression's id, which is otherwise new in every run."""
    monkeypatch.setattr("ltr.serve.site.new_impression_id", map("{:031}".format, count()).__next__)


def search(client, text, **options):
    return client.get("/api/search", params={"q": text, **options}).json()


def click(client, impression_id, question_id):
    body = {"impression_id": impression_id, "question_id": question_id}
    return client.post("/api/click", json=body).json()["counted"]


def health(client):
    return client.get("/api/health").json()


def logged(client):
    log = client.app.state.site.log
    log.flush()
    return list(read_impressions(log.path))


def test_repeated_and_invented_clicks_do_not_count(client_of, workspace):
    client = client_of(workspace)
    page = search(client, "犬 しつけ", depth=3)
    impression, second = page["impression_id"], page["results"][1]["question_id"]
    assert click(client, impression, second)
    assert not click(client, impression, second)
    assert not click(client, impression, "q001")
    assert not click(client, "invented", second)
    for question in (second, "q001"):
        assert client.get("/click", params={"impression": impression, "id": question}).is_success
    (one,) = logged(client)
    assert one.clicked_ranks == [2]
    assert one.models == tuple(client.get("/api/health").json()["models"].items())


def test_only_a_visitors_own_searches_and_clicks_are_logged(client_of, workspace):
    client, prefetch = client_of(workspace), {"sec-purpose": "prefetch;prerender"}
    assert search(client, "犬", log=False)["impression_id"] is None
    client.get("/")
    client.get("/?q=猫", headers=prefetch)
    client.head("/?q=猫")
    client.head("/api/search?q=猫")
    client.get("/?category=ペット")
    client.get("/api/suggest?q=猫")
    search(client, "zzzzqqq")
    page = search(client, "犬")
    link = {"impression": page["impression_id"], "id": page["results"][0]["question_id"]}
    client.get("/click", params=link, headers=prefetch)
    searches = [(one.query, one.clicked_ranks) for one in logged(client)]
    assert searches == [("zzzzqqq", []), ("犬", [])]


def test_a_quoted_impression_is_the_same_search_only_if_all_else_is(client_of, workspace):
    client = client_of(workspace, "bm25", "default")
    first = search(client, "犬 猫 料理")
    quoted = {"impression_id": first["impression_id"]}
    more = search(client, "犬 猫 料理", depth=15, **quoted)
    assert more["results"][:10] == first["results"]
    search(client, "犬 猫 料理", category="none", **quoted)
    search(client, "猫", **quoted)
    expired = "0" * 9 + first["impression_id"][9:]
    search(client, "犬 猫 料理", impression_id=expired)
    searches = [(len(one.shown), one.filtered) for one in logged(client)]
    assert len(searches) == 4 and searches[:2] == [(15, False), (0, True)]


def test_nothing_is_logged_when_so_told(client_of, workspace):
    client = client_of(workspace, log=False)
    assert search(client, "犬")["impression_id"] is None
    assert not click(client, "any", "q001")
    assert not workspace.log_path.exists()
    with pytest.raises(InputError, match="needs its log"):
        client_of(workspace, "bm25", "default", log=False)


def test_no_route_gives_the_log(client_of, workspace):
    client = client_of(workspace)
    search(client, "private words")
    paths = ["/", "/docs", "/question", "/widget/results", *client.app.openapi()["paths"]]
    paths += ["/clicks.sqlite", "/api/log", f"/static/{'..%2f' * 12}{workspace.log_path}"]
    for path in paths:
        content = client.get(path).content
        assert b"private words" not in content and b"SQLite" not in content


def test_searches_go_on_while_the_log_is_locked(client_of, workspace, monkeypatch):
    monkeypatch.setattr("ltr.online.log.file.SECONDS_TO_WAIT", 0.3)
    client = client_of(workspace)
    with closing(sqlite3.connect(workspace.log_path)) as database:
        database.execute("BEGIN EXCLUSIVE")
        page = search(client, "犬")
        body = {
            "impression_id": page["impression_id"],
            "question_id": page["results"][0]["question_id"],
        }
        assert client.post("/api/click", json=body).status_code == 503
        assert wait_for(lambda: health(client)["problems"]) == ["the log cannot be written"]
    assert click(client, **body)
    assert health(client)["status"] == "ok"


def test_a_deleted_log_is_started_again(client_of, workspace):
    client = client_of(workspace)
    workspace.log_path.unlink()
    page = search(client, "犬")
    assert click(client, page["impression_id"], page["results"][0]["question_id"])
    assert [one.clicked_ranks for one in logged(client)] == [[1]]


@pytest.mark.usefixtures("seeded_pages")
def test_an_experiment_mixes_its_models_and_hides_which_is_which(client_of, workspace, queries):
    models = ["bm25", "small", "default"]
    client, text = client_of(workspace, *models), queries[0]
    rankings = [workspace.rank([text], model=model)["question_id"].tolist() for model in models]
    difficulties = workspace.search(text, depth=300).set_index("question_id")["difficulty"]
    pages, descriptions = set(), {}
    for _ in range(20):
        results = search(client, text, explain=True, highlight=True)["results"]
        pages.add(tuple(result["question_id"] for result in results))
        for result in results:
            question, rank = result["question_id"], result.pop("rank")
            assert any(question in ranking[:rank] for ranking in rankings)
            assert result["score"] is None and result["contributions"] is None
            assert result["difficulty"] == difficulties[question]
            assert descriptions.setdefault(question, result) == result
    assert len(pages) > 5
    assert search(client, "zzzzqqq", explain=True)["results"] == []
    page = client.get("/", params={"q": text, "explain": True}).text
    words = re.sub("</?small>", "", page.lower())
    assert not any(model in words for model in models) and "<progress" not in page


@pytest.mark.usefixtures("seeded_pages")
def test_the_model_that_visitors_follow_wins(client_of, workspace, queries, cli):
    with client_of(workspace, "bm25", "default") as client:  # One event loop serves all requests.
        for text in queries:
            liked = workspace.rank([text], depth=3)["question_id"].tolist()
            for page in (search(client, text) for _ in range(15)):
                for question in liked:
                    click(client, page["impression_id"], question)
    report = json.loads(cli("multileave", "--log", workspace.log_path, "--json").out)
    assert report["ranking"] == ["default", "bm25"]
    assert report["phases"][0]["pairs"][0]["significant"]


def test_a_retrained_model_starts_a_new_experiment(client_of, workspace):
    client = client_of(workspace, "bm25", "small")
    for change in (
        lambda: workspace.update(remove=["q001"]),
        lambda: workspace.train(Recipe(features=["bm25"]), model="small"),
    ):
        search(client, "犬")
        before = health(client)
        change()
        wait_for(lambda before=before: health(client) != before)
    search(client, "犬")
    assert len(logged(client)) == 3
    experiments = analyse_live_log(workspace.log_path).experiments
    assert [experiment.phases[0].impressions for experiment in experiments] == [1, 2]
