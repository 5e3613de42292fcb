import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Works in a site's folder as release 0.1.0 left it, and gives that release's figures."""
    shutil.unpack_archive(Path(__file__).with_name("project.tar.xz"), tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())
