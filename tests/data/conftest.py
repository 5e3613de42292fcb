import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, exactly, to a file in a fresh folder."""

    def to(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return to


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few lines cross many blocks."""
    monkeypatch.setattr("ltr.data.source.BLOCK_BYTES", 64)
