"""`ltr serve` as a process of its own, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path

import httpx
import pandas as pd
import pytest
import uvicorn
from fastapi.testclient import TestClient

from eval.speed.served import Served, wait_for, workers_of
from ltr.data.tables.source import MAX_QUERY_CHARACTERS
from ltr.learn.recipe import Recipe
from ltr.online.live import read_impressions
from ltr.serve import server as serving
from ltr.serve.app import create_app
from ltr.serve.snapshot import Snapshot

NEW = pd.DataFrame({"question_id": ["new"], "title": ["麒麟の首"]})


def ids(page):
    return [result["question_id"] for result in page["results"]]


def test_no_acknowledged_click_is_lost_to_a_kill(workspace, queries):
    acknowledged, enough = [], threading.Event()

    def visit(visitor):
        with pytest.raises((OSError, HTTPException)):
            for number in range(10_000):
                text = f"{queries[visitor]} {number}"
                page = server.search(text)
                for question in ids(page)[:4]:
                    if server.click(page["impression_id"], question):
                        acknowledged.append((text, question))
                if len(acknowledged) > 200:
                    enough.set()

    options = "--workspace", workspace.path, "--model", "bm25", "--workers", 0
    with Served(*options) as server, ThreadPoolExecutor(4) as visitors:
        waiting = server.search("犬")
        visits = visitors.map(visit, range(4))
        enough.wait(120)
        server.process.kill()
        list(visits)
    logged = {
        (impression.query, impression.shown[rank - 1])
        for impression in read_impressions(workspace.log_path)
        for rank in impression.clicked_ranks
    }
    assert len(acknowledged) > 200 and set(acknowledged) <= logged

    # Started again on the same port, it takes a click on a page from before the kill.
    with Served(*options, "--port", server.port) as again:
        assert again.click(waiting["impression_id"], ids(waiting)[0])


def test_from_bm25_to_a_model_of_its_own_clicks_without_a_restart(workspace, queries):
    shutil.rmtree(workspace.path / "models")
    stop = threading.Event()

    def keep_searching():
        while not stop.wait(0.05):
            assert server.search("犬", log=False)["results"]

    with (
        Served("--workspace", workspace.path, "--workers", 0) as server,
        ThreadPoolExecutor(1) as visitor,
    ):
        assert server.health()["models"] == {"bm25": ""}
        for text in queries:
            page = server.search(text)
            assert server.click(page["impression_id"], ids(page)[-1])
        searching = visitor.submit(keep_searching)
        try:
            recipe = Recipe(features=["bm25", "lexical"], log=workspace.log_path)
            workspace.train(recipe)
            server.wait_until(lambda health: "default" in health["models"])
            for text in queries[:5]:
                assert ids(server.search(text)) == workspace.search(text)["question_id"].tolist()
            generation = workspace.update(add=NEW).generation
            server.wait_until(lambda health: health["index"] == generation)
            assert ids(server.search("麒麟"))[0] == "new"
        finally:
            stop.set()
        searching.result()


def test_nothing_about_a_visitor_is_stored_or_printed(workspace):
    headers = {"user-agent": "Agent/Telltale", "cookie": "id=Telltale", "referer": "/Telltale"}
    with Served("--workspace", workspace.path, "--model", "bm25", "--workers", 0) as server:
        started = len(server.output)
        with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as visitor:
            assert visitor.get("/?q=犬").is_success
            assert visitor.get("/missing").status_code == 404
            assert visitor.post("/api/rerank", json={"q": "犬", "candidates": ["?"]}).is_success
        # The longest query fills 90 kB of an address, and one more character is told so.
        assert server.search("犬" * MAX_QUERY_CHARACTERS)["results"]
        with pytest.raises(RuntimeError, match=r"422 .*at most 10000"):
            server.search("犬" * (MAX_QUERY_CHARACTERS + 1))
        server.process.send_signal(signal.SIGINT)
        server.process.wait(60)
    assert "".join(server.output[started:]).strip() == ""
    stored = workspace.log_path.read_bytes()
    assert "犬".encode() in stored and b"Telltale" not in stored and b"127.0.0.1" not in stored


def test_a_connection_that_asks_nothing_or_reads_nothing_is_closed(faq, monkeypatch):
    monkeypatch.setattr(serving, "SECONDS_TO_ASK", 0.2)
    config = uvicorn.Config(create_app(faq, log=False), http=serving.ImpatientProtocol)
    runner = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1024)
        thread.submit(runner.run, [listener])
        head = b"POST /api/click HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
        try:
            for sent in (b"", head[:20], head):
                with socket.create_connection(listener.getsockname(), 30) as idle:
                    idle.sendall(sent)
                    assert idle.recv(1) == b""
            with socket.socket() as deaf:
                deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
                deaf.connect(listener.getsockname())
                deaf.sendall(b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
                assert wait_for(lambda: deaf.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
        finally:
            runner.should_exit = True


def test_a_program_that_never_closes_its_app_ends_quietly(faq):
    program = (
        "import atexit, sys, time, ltr; from ltr.serve.app import create_app;"
        "app = create_app(ltr.Workspace(sys.argv[1]), log=False); atexit.register(time.sleep, 0.5)"
    )
    done = subprocess.run([sys.executable, "-c", program, faq.path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("query", ["傘 " * 600, '"傘 の"'], ids=["long", "phrase"])
def test_slow_searches_take_turns_and_let_others_pass(faq, monkeypatch, query):
    search, entered, release = Snapshot.search, [], threading.Event()

    def held(snapshot, request, *pins):
        if request.q.strip() == query.strip():
            entered.append(request)
            release.wait(30)
        return search(snapshot, request, *pins)

    monkeypatch.setattr(Snapshot, "search", held)
    with TestClient(create_app(faq, log=False)) as client, ThreadPoolExecutor(4) as visitors:
        slow = [visitors.submit(client.get, f"/?q={query}") for _ in range(4)]
        wait_for(lambda: entered)
        assert all(client.get("/api/search?q=傘").json()["results"] for _ in range(5))
        assert len(entered) == 1
        release.set()
        assert all(page.result().is_success for page in slow)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers in /proc")
def test_workers_agree_are_replaced_and_end_with_the_server(client, workspace, queries):
    with Served("--workspace", workspace.path, "--workers", 1) as server:
        options = {"explain": True, "highlight": True, "log": False}
        for text in [*queries[:5], "縞馬\n\u2028", "zzzzqqq"]:
            expected = client.get("/api/search", params={"q": text, **options}).json()
            assert server.search(text, **options) == expected
        with pytest.raises(RuntimeError, match=r"422 .*not a date"):
            server.search("犬", after="soon")

        (first,) = workers_of(server.process.pid)
        os.kill(first, signal.SIGKILL)
        assert server.search("犬")["results"]
        server.wait_until(lambda _: any("starting another" in line for line in server.output))
        generation = workspace.update(add=NEW).generation
        server.wait_until(lambda health: health["index"] == generation)
        assert ids(server.search("麒麟"))[0] == "new"

        server.wait_until(lambda _: len(workers_of(server.process.pid)) == 1)
        (last,) = workers_of(server.process.pid)
        server.process.kill()
        deadline = time.monotonic() + 60
        while is_running(last) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not is_running(last)


@pytest.mark.skipif(sys.platform != "linux", reason="it copies with cp")
def test_a_backup_can_be_copied_over_the_running_workspace(workspace, tmp_path):
    backup, stop = shutil.copytree(workspace.path, tmp_path / "backup"), threading.Event()
    workspace.update(add=NEW)

    def keep_searching():
        while not stop.wait(0.005):
            assert server.search("犬", log=False)["results"]

    with Served("--workspace", workspace.path) as server, ThreadPoolExecutor(1) as visitor:
        updated, searching = server.health()["index"], visitor.submit(keep_searching)
        try:
            for _ in range(5):
                subprocess.run(["cp", "-r", f"{backup}/.", workspace.path], check=True)
            server.wait_until(lambda now: now["index"] != updated and now["status"] == "ok")
        finally:
            stop.set()
        searching.result()
        assert not server.search("麒麟")["results"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--model", "bm25,absent"], "no model 'absent'"),
        (["--model", "bm25", "--model", "bm25"], "named twice"),
        (["--model", "../x"], "cannot name a model"),
        (["--log", "a", "--no-log"], "contradict"),
        (["--site", "absent.toml"], "absent.toml"),
        (["--host", ""], "--host is empty"),
    ],
)
def test_a_mistake_takes_one_line(cli, trained, options, named):
    done = cli("serve", "--workspace", trained.path, "--port", 0, *options)
    assert (done.code, done.err.count("\n"), named in done.err) == (2, 1, True), done.err


def test_a_taken_port_is_told_before_any_indexing(cli, trained, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("serve", "--data", trained.data.path, "--workspace", tmp_path, "--port", port)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert f"port {port}: address already in use" in done.err
    assert not list(tmp_path.iterdir())


def test_without_the_extra_it_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    done = cli("serve", "--port", 0)
    assert (done.code, done.err.count("\n"), "[serve]" in done.err) == (2, 1, True)
