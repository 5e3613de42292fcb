"""`ltr serve` in a process of its own on a free loopback port, for experiments and tests."""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

HOST = "127.0.0.1"
SECONDS_FOR_AN_ANSWER = 120


def workers_of(pid):
    """The worker processes that this one has started, on Linux."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [pid for pid in children if b"LokyProcess" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def wait_for(condition, seconds=30):
    """The first value of `condition()` that is true."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing happened in {seconds} s")
        time.sleep(0.05)
    return value


class Served:
    """A context manager. `output` gathers every line that the server prints."""

    def __init__(self, *options):
        command = [sys.executable, "-m", "ltr", "serve", "--port", "0", *map(str, options)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        )
        self.output = []

    def __enter__(self):
        try:
            for line in self.process.stdout:
                self.output.append(line)
                if found := re.search(rf" at http://{HOST}:(\d+)/", line):
                    break
            else:
                raise RuntimeError("the server did not start:\n" + "".join(self.output))
        except BaseException:
            self.process.kill()
            raise
        self.port = int(found[1])
        self.url = f"http://{HOST}:{self.port}"
        self._reader = threading.Thread(target=self.output.extend, args=[self.process.stdout])
        self._reader.start()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()

    def fetch(self, path, body=None):
        """The answer's bytes, over a new connection as for a new visitor. `body` is posted."""
        with closing(HTTPConnection(HOST, self.port, SECONDS_FOR_AN_ANSWER)) as connection:
            if body is None:
                connection.request("GET", path)
            else:
                headers = {"Content-Type": "application/json"}
                connection.request("POST", path, json.dumps(body).encode(), headers)
            response = connection.getresponse()
            content = response.read()
        if response.status != 200:
            raise RuntimeError(f"{response.status} {content[:200].decode(errors='replace')}")
        return content

    def search(self, text, **options):
        return json.loads(self.fetch("/api/search?" + urlencode({"q": text, **options})))

    def click(self, impression_id, question_id):
        body = {"impression_id": impression_id, "question_id": question_id}
        return json.loads(self.fetch("/api/click", body))["counted"]

    def health(self):
        return json.loads(self.fetch("/api/health"))

    def wait_until(self, condition):
        """Wait for a health report that meets `condition`."""
        try:
            wait_for(lambda: condition(self.health()))
        except TimeoutError as error:
            raise TimeoutError(f"still {self.health()}:\n" + "".join(self.output)) from error
