import pytest

from ltr import open_folder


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
    monkeypatch.setattr("ltr.data.tables.source.BLOCK_BYTES", 64)


@pytest.fixture
def read(write):
    def table(*rows, name="faq.tsv", **options):
        text = "".join("\t".join(row) + "\n" for row in rows)
        return open_folder(write(name, text), **options).questions()

    return table
