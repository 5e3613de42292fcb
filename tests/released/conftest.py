import json
import shutil
from pathlib import Path

import pytest


def unpack(release, folder, monkeypatch):
    archive = Path(__file__).with_name(f"project-{release}.tar.xz")
    shutil.unpack_archive(archive, folder, filter="data")
    monkeypatch.chdir(folder)
    return json.loads(Path("expected.json").read_text("utf-8"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Works in a site's folder as release 0.1.0 left it, and gives that release's figures."""
    return unpack("0.1.0", tmp_path, monkeypatch)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The same for release 0.2.0, whose table has a status column and no ids."""
    return unpack("0.2.0", tmp_path, monkeypatch)
