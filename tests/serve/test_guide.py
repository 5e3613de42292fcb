"""The owner's guide: its units, its proxy and its commands are run as they are printed."""

import json
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from eval.speed.served import Served, wait_for
from ltr.online.live import read_impressions
from ltr.serve.app import create_app
from ltr.serve.settings import read_settings

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "site-owner.md").read_text("utf-8")


def blocks(language, guide=GUIDE):
    return re.findall(rf"```{language}\n(.*?)```", guide, re.S)


def program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


def test_the_japanese_guide_has_the_same_files_and_commands():
    japanese = (DOCS / "ja.md").read_text("utf-8").replace(" --language ja", "")
    assert set(blocks(r"\w+")) <= set(blocks(r"\w+", japanese))


def test_systemd_accepts_the_units(tmp_path):
    for unit in blocks("ini"):
        name = unit.partition("\n")[0].rpartition("/")[2]
        (tmp_path / name).write_text(unit.replace("/opt/ltr/bin/ltr", sys.executable))
    units = sorted(tmp_path.iterdir())
    done = subprocess.run([program("systemd-analyze"), "verify", *units], capture_output=True)
    assert len(units) == 3 and done.returncode == 0 and b"ltr" not in done.stderr, done.stderr


@pytest.fixture
def folder(faq, tmp_path, monkeypatch):
    """What the guide calls /srv/faq."""
    shutil.copy(faq.data.path, tmp_path / "faq.csv")
    (tmp_path / "site.toml").write_text(blocks("toml")[0].replace('"12"', '"fee"'), "utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_nightly_job_the_chores_and_a_restore(folder, cli):
    def run(line):
        name, *arguments = shlex.split(line)
        if name.endswith("ltr"):
            done = cli(*arguments)
            assert done.code == 0, (line, done.err)
        else:
            subprocess.run([name, *arguments], check=True)

    run("ltr train --data faq.csv")
    (folder / "synonyms.txt").write_text("粗大ごみ,大型ごみ\n", "utf-8")
    make_token, serve, *put, duplicates = blocks("sh")[-2].splitlines()
    subprocess.run(make_token.replace("openssl", program("openssl")), shell=True, check=True)
    with Served(*serve.split()[2:], "--workers", 0) as server:
        put = "\n".join(put).replace("curl", f"{program('curl')} -fsS --noproxy '*'")
        subprocess.run(put.replace(":8000", f":{server.port}"), shell=True, check=True)
        run(duplicates)
        page = server.search("傘")
        assert server.click(page["impression_id"], "umbrella")
        for line in re.findall("ExecStart=(.*)", blocks("ini")[1]) * 2:
            run(line)
        for line in re.findall(r"^\| [^|]* \| `(ltr [^`]*)`", GUIDE, re.M):
            run(line)
        assert server.health()["status"] == "ok"
    (folder / "faq.csv").unlink()
    for line in blocks("sh")[-1].splitlines():
        run(line)
    assert [one.clicked for one in read_impressions(".ltr/clicks.sqlite")] == [["umbrella"]]
    assert "umbrella" in cli("search", "雨具", "--model", "default", "--json").out
    assert "必要です。" in cli("search", "犬の登録", "--json").out


def test_nginx_passes_on_the_page_the_widget_and_clicks(folder, faq, listening):
    nginx, settings = program("nginx"), read_settings(folder / "site.toml")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem -subj /CN=x"
    subprocess.run([program("openssl"), *request.split()], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    trust = ssl.create_default_context(cafile="fullchain.pem")
    trust.check_hostname = False
    headers = {"host": settings.hosts[0], "origin": settings.origins[0]}
    visitor = httpx.Client(
        base_url=f"https://127.0.0.1:{port}", headers=headers, verify=trust, trust_env=False
    )

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with listening(create_app(faq, log="log.sqlite")) as address, visitor:
        site = blocks("nginx")[0].replace("443", f"127.0.0.1:{port}")
        site = site.replace("http://127.0.0.1:8000", address)
        site = re.sub(r"/etc/letsencrypt/\S*/", f"{folder}/", site)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = "".join(f"{kind}_temp_path {folder}/tmp;" for kind in kinds)
        main = (
            f"daemon off; master_process off; pid nginx.pid; events {{}} http {{{scratch}{site}}}"
        )
        (folder / "nginx.conf").write_text(main)
        with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
            try:
                wait_for(is_listening)
                page = visitor.get("/?q=粗大ごみ")
                assert settings.name in page.text and visitor.get("/widget.js").is_success
                assert page.headers["access-control-allow-origin"] == settings.origins[0]
                visitor.get("/?q=粗大ごみ", headers={"if-none-match": page.headers["etag"]})
                first = re.search('data-click="([^"]*)', page.text)[1].replace("&amp;", "&")
                assert visitor.post(first).status_code == 204
                refused = visitor.get("/api/health", headers={"host": "other.example"})
                assert "hosts in site.toml" in json.loads(refused.text)["detail"]
            finally:
                proxy.terminate()
    assert [(one.pinned, one.clicked) for one in read_impressions("log.sqlite")] == [
        (["fee"], ["fee"])
    ]
