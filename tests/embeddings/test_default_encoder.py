"""The default encoder: how it is had, kept, and run."""

import json
import logging
import os
import random
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants

import ltr
from ltr.embeddings import encoder as encoders
from ltr.embeddings import granite
from ltr.features import semantic

TITLES = ["愛犬が餌を食べない", "確定申告の期限", "電車の定期券を払い戻す", "夜に眠れない"]
ODD = ["", " ", "ｉＰｈｏｎｅ　ｹｰｽ", "a\n\nb\tc", "𠮷野家 😀", "\x00", "㍿ " * 300, "\ud800"]


@pytest.fixture
def space(tmp_path):
    table = pd.DataFrame({"question_id": list("abcd"), "title": TITLES})
    table.to_csv(tmp_path / "questions.csv", index=False)
    return ltr.Workspace(tmp_path / ".ltr", tmp_path / "questions.csv")


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        if hub.mood == "hangs":
            return hub.ended.wait()
        if hub.mood == "refuses":
            return self.send_error(503)
        name = self.path.partition(f"/resolve/{granite.REVISION}/")[2]
        content = (hub.files / name).read_bytes() if hub.mood == "works" else b"<p>Log in</p>"
        self.send_response(200)
        self.send_header("Content-Length", len(content) + (hub.mood in ("stalls", "breaks")))
        self.end_headers()
        self.wfile.write(content)
        return hub.mood == "stalls" and hub.ended.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    """A mock of the hub. `new_machine(folder)` empties the caches, and sends downloads to it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.requests, server.mood, server.ended = [], "refuses", threading.Event()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

    def new_machine(folder):
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", folder / "hub")
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", folder / "assets")
        monkeypatch.setattr(encoders, "_encoders", {})
        monkeypatch.delenv("LTR_SEMANTIC", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    server.new_machine = new_machine
    yield server
    server.ended.set()
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("mood", ["refuses", "hangs", "stalls", "breaks", "is a login page"])
def test_without_the_hub_training_says_so_in_one_line_and_goes_on(
    space, hub, mood, tmp_path, monkeypatch, caplog
):
    hub.new_machine(tmp_path)
    hub.mood = mood
    monkeypatch.setattr(granite, "_SECONDS_OF_SILENCE", 0.2)
    space.train()
    (line,) = [message for message in caplog.messages if "encoder" in message]
    assert line.startswith("Training without the encoder") and "\n" not in line
    assert hub.requests and space.searcher().embeddings is None
    assert not [path for path in (tmp_path / "assets").rglob("*") if path.is_file()]


def test_it_is_downloaded_once_for_all_workspaces(default_encoder, space, hub, tmp_path):
    hub.files, hub.mood = granite.original(), "works"
    hub.new_machine(tmp_path)
    space.train()
    assert len(hub.requests) == len(set(hub.requests)) > 1
    hub.requests.clear()
    hub.new_machine(tmp_path)  # The same machine, in a new process.
    other = ltr.Workspace(tmp_path / "other", tmp_path / "questions.csv")
    other.train()
    assert other.search("insomnia")["question_id"][0] == "d" and not hub.requests


def test_a_copy_in_a_folder_needs_no_hub(default_encoder, hub, tmp_path):
    copy = shutil.copytree(granite.original(), tmp_path / "any name")
    hub.new_machine(tmp_path)
    assert encoders.pin_for(str(copy)) == encoders.DEFAULT
    shutil.rmtree(copy)
    assert granite.is_copy(granite.original()) and not hub.requests


def test_a_cleared_cache_never_costs_a_model_its_encoder(encoder, space, hub, tmp_path):
    space.train()
    version = space.versions()
    hub.new_machine(tmp_path)
    with pytest.raises(ltr.InputError, match=r"cannot get the encoder .* --no-semantic"):
        space.train()
    with pytest.raises(ltr.InputError, match="cannot get the encoder"):
        ltr.Workspace(space.path).search("犬")
    assert space.versions() == version
    space.train(ltr.Recipe(semantic=False))
    assert space.search("確定申告")["question_id"][0] == "b"


def test_past_the_limit_it_is_kept_but_not_added(encoder, space, monkeypatch, caplog):
    space.train()
    monkeypatch.setattr(semantic, "MOST_QUESTIONS", 3)
    with caplog.at_level(logging.INFO, "ltr"):
        space.train()
        space.train(model="new")
    assert "keeps its encoder" in caplog.text and "only --semantic adds" in caplog.text
    assert space.searcher().embeddings and not space.searcher("new").embeddings


@pytest.mark.parametrize(
    ("options", "has_it"),
    [([], True), (["--no-semantic"], False), (["--without", "semantic"], False),
     (["--features", "lexical"], False), (["--features", "lexical", "--semantic"], True)],
)  # fmt: skip
def test_options_turn_it_on_and_off(encoder, space, cli, options, has_it):
    space.index()
    assert cli("train", "--workspace", space.path, *options).code == 0
    assert (space.searcher().embeddings is not None) == has_it
    assert ("semantic_question" in cli("features", *options).out) == has_it


def test_asking_for_it_and_refusing_it_is_a_mistake(cli):
    refused = cli("train", "--semantic", "--no-semantic")
    assert refused.code == 2 and "choose one" in refused.err


def test_a_search_imports_no_pytorch_and_needs_no_hub(encoder, space, hub):
    space.train()
    script = (
        "import json, sys, ltr; found = ltr.Workspace(sys.argv[1]).search('insomnia');"
        "print(json.dumps([found['question_id'][0], *sys.modules]))"
    )
    variables = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
    output = subprocess.check_output([sys.executable, "-c", script, space.path], env=variables)
    first, *modules = json.loads(output)
    assert first == "d" and not {"torch", "transformers"} & set(modules) and not hub.requests


def test_a_vector_does_not_depend_on_its_batch(default_encoder):
    draw = random.Random(0)
    texts = ["".join(draw.choices("".join(TITLES), k=draw.randrange(12))) for _ in range(80)] + ODD
    alone = np.array([default_encoder.query(text) for text in texts])
    assert np.array_equal(default_encoder.documents(texts), alone) and np.isfinite(alone).all()


def test_vectors_are_those_of_sentence_transformers_also_after_a_change(
    default_encoder, tmp_path, monkeypatch
):
    pytest.importorskip("sentence_transformers", reason="no semantic extra")
    network, texts = encoders.load_network(encoders.DEFAULT), TITLES + ODD[2:-1]

    def least_cosine(encoder):
        expected = network.encode(texts, normalize_embeddings=True)
        return (encoder.documents(texts) * expected).sum(axis=1).min()

    assert least_cosine(default_encoder) > 0.998
    noise, parts = np.random.default_rng(0), []
    for weight in encoders.adaptable_weights(network, encoders.DEFAULT):
        parts.append(noise.normal(0, 0.01, weight.numel()).astype(np.float16))
        weight.data += weight.new_tensor(parts[-1]).view_as(weight)
    source = granite.original()
    monkeypatch.setattr(granite, "original", lambda: source)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path)
    pin = encoders.Pin(granite.NAME, granite.REVISION, ("", ""), "noise", is_default=True)
    assert least_cosine(encoders.Encoder(pin, np.concatenate(parts))) > 0.995
    assert least_cosine(default_encoder) < 0.99
