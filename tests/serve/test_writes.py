import errno
import logging
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from eval.speed.served import Served, wait_for
from ltr.index.format.paths import IndexPaths, writing
from ltr.index.reader import current_generation, open_index
from ltr.workspace import Workspace
from tests.index.collection import everything_on_disk

TOKEN = "0f3a9c1e7b5d"
ALLOWED = {"Authorization": f"Bearer {TOKEN}"}
GIRAFFE = {"title": "麒麟の首はなぜ長い", "body": "hushk"}


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    return tmp_path / "token"


@pytest.fixture
def site(client_of, workspace, token_file):
    return client_of(workspace, write_token_file=token_file)


def put(client, question_id, post=GIRAFFE, headers=ALLOWED):
    return client.put(f"/api/questions/{question_id}", json=post, headers=headers)


def delete(client, question_id, headers=ALLOWED):
    return client.delete(f"/api/questions/{question_id}", headers=headers)


def found(client, text):
    answer = client.get("/api/search", params={"q": text, "as_typed": True, "depth": 50})
    return [result["question_id"] for result in answer.json()["results"]]


def suggested(client, text):
    return " ".join(client.get("/api/suggest", params={"q": text}).json()["suggestions"])


def test_a_question_is_added_replaced_and_removed(site, workspace):
    assert put(site, "a/b").json() == {"question_id": "a/b", "published": True}
    wait_for(lambda: found(site, "麒麟") == ["a/b"])
    assert "麒麟" in suggested(site, "麒")
    assert put(site, "a/b", {"title": "駱駝の瘤", "body": "hushm"}).status_code == 200
    wait_for(lambda: found(site, "駱駝") == ["a/b"])
    assert "麒麟" not in suggested(site, "麒")
    assert delete(site, "a/b").json() == {"question_id": "a/b", "published": False}
    assert b"hush" not in everything_on_disk(workspace.path / "index")
    wait_for(lambda: not found(site, "駱駝"))
    similar = site.post("/api/similar", json={"title": "駱駝の瘤"}).json()["results"]
    assert "a/b" not in [result["question_id"] for result in similar]
    assert delete(site, "a/b").status_code == 404


def test_very_long_values_do_not_stop_the_server_from_reloading(site):
    put(site, "x" * 3000, GIRAFFE | {"category": "!" * 3000})
    wait_for(lambda: found(site, "麒麟"))
    assert site.get("/api/health").json()["status"] == "ok"


def test_the_answers_of_a_write_reach_the_ratings(site, workspace):
    answers = [
        {"body": "hushn", "user_id": "keeper", "score": 5, "accepted": True},
        {"body": "hushp", "user_id": "visitor", "score": 0},
    ]
    assert put(site, "new", GIRAFFE | {"answers": answers}).status_code == 200
    skills = workspace.ratings().users.set_index("user_id")["mu"]
    assert skills["keeper"] > skills["visitor"]
    delete(site, "new")
    assert b"hush" not in everything_on_disk(workspace.path / "index")


def test_a_write_follows_the_publication_rule_of_the_data(client_of, tmp_path, token_file):
    (tmp_path / "faq.csv").write_text("id,質問,承認\na,傘の貸出,済\nb,駐車場,未\n", "utf-8")
    faq = Workspace(tmp_path / "faq", tmp_path / "faq.csv", columns={"承認": "published:済"})
    site = client_of(faq, write_token_file=token_file)
    unmarked = put(site, "new")
    assert (unmarked.status_code, "承認" in unmarked.json()["detail"]) == (422, True)
    assert put(site, "new", GIRAFFE | {"承認": "済"}).json()["published"]
    wait_for(lambda: found(site, "麒麟"))
    assert not put(site, "new", GIRAFFE | {"承認": "保留"}).json()["published"]
    wait_for(lambda: not found(site, "麒麟"))


def test_a_site_can_lose_its_last_question_and_start_again(site, workspace):
    index = workspace.current_index()
    workspace.update(remove=index.question_ids(np.arange(index.size)).tolist())
    wait_for(lambda: site.get("/api/health").json()["questions"] == 0)
    assert (found(site, "犬"), suggested(site, "い"), site.get("/").status_code) == ([], "", 200)
    assert site.post("/api/similar", json=GIRAFFE).json()["results"] == []
    put(site, "new")
    wait_for(lambda: found(site, "麒麟") == ["new"])


def test_nobody_writes_without_a_token_file(client):
    assert (put(client, "new").status_code, delete(client, "new").status_code) == (405, 405)


def test_a_refused_write_changes_nothing_and_says_why(site, workspace, caplog):
    caplog.set_level(logging.DEBUG)
    generation, known = current_generation(workspace.path / "index"), found(site, "犬")[0]
    for status, headers in [
        (401, {}),
        (401, {"Authorization": TOKEN}),
        (401, {"Authorization": f"Basic {TOKEN}"}),
        (401, {"Authorization": f"Bearer {TOKEN[:-1]}"}),
        (401, {"Authorization": "Bearer 猫".encode()}),
        (403, ALLOWED | {"Origin": "http://testserver"}),
        (403, ALLOWED | {"Origin": "null"}),
    ]:
        answers = put(site, "new", headers=headers), delete(site, known, headers)
        assert [answer.status_code for answer in answers] == [status] * 2
    for field, post in [
        ("body", []),
        ("title", {}),
        ("title", {"title": {"a": 1}}),
        ("question_id", GIRAFFE | {"question_id": "other"}),
        ("view_count", GIRAFFE | {"view_count": "many"}),
        ("created_at", GIRAFFE | {"created_at": "soon"}),
        ("answers", GIRAFFE | {"answers": 3}),
    ]:
        answer = put(site, "new", post)
        assert (answer.status_code, field in answer.json()["detail"]) == (422, True), post
    for question_id in ("", "%20a", "a%09b"):
        assert put(site, question_id).status_code == 422
    for status, content in [(422, b"{"), (422, rb'{"title": "\ud800"}'), (413, b" " * 2**21)]:
        answer = site.put("/api/questions/new", content=content, headers=ALLOWED)
        assert answer.status_code == status
    assert current_generation(workspace.path / "index") == generation
    assert TOKEN[:-1] not in caplog.text


@pytest.mark.parametrize("content", ["", " \n", "two hushk words"])
def test_a_file_without_one_token_is_refused_and_not_shown(cli, trained, token_file, content):
    token_file.write_text(content)
    done = cli("serve", "--workspace", trained.path, "--port", 0, "--write-token-file", token_file)
    assert (done.code, "a token is one word" in done.err, "hushk" in done.err) == (2, True, False)


def test_writes_wait_for_another_writer_and_a_bad_one_fails_alone(site, workspace):
    posts = [GIRAFFE | {"view_count": "many" if number == 3 else number} for number in range(8)]
    with ThreadPoolExecutor(8) as clients, writing(IndexPaths(workspace.path / "index")):
        answers = [clients.submit(put, site, f"n{n}", post) for n, post in enumerate(posts)]
        workspace.update(remove=found(site, "犬")[:1])
        assert not any(answer.done() for answer in answers)
    assert [answer.result().status_code for answer in answers] == [200] * 3 + [422] + [200] * 4
    wait_for(lambda: len(found(site, "麒麟")) == 7)


def test_a_full_disk_refuses_the_write_and_loses_no_earlier_one(site, workspace, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "full")

    put(site, "first")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert put(site, "second").status_code == 507
    put(site, "third")
    docs = open_index(workspace.path / "index").docs_of(["first", "second", "third"])
    assert (docs >= 0).tolist() == [True, False, True]


def test_acknowledged_writes_outlast_a_kill_and_the_nightly_job(workspace, token_file):
    old = workspace.search("犬")["question_id"][0]
    options = "--workspace", workspace.path, "--write-token-file", token_file, "--workers", 0
    with Served(*options) as server, httpx.Client(base_url=server.url, timeout=120) as client:
        assert (put(client, "new").status_code, delete(client, old).status_code) == (200, 200)
        server.process.kill()
    assert TOKEN not in "".join(server.output)
    with (workspace.data.path / "questions.jsonl").open("a", encoding="utf-8") as questions:
        questions.write('{"question_id": "nightly", "title": "駱駝の瘤"}\n')
    docs = workspace.index().docs_of(["new", old, "nightly"])
    assert (docs >= 0).tolist() == [True, False, True]
