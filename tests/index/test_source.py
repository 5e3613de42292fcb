"""Edited data is followed, and another collection needs `replace`."""

import pytest

from ltr.errors import InputError
from ltr.index.writing.build import build_index
from tests.index.collection import (
    ENGLISH,
    build,
    files_of,
    rows_of,
    titles,
    update,
    write_questions,
)


def faq(count, subject="library", ids=True, ending=""):
    rows = [
        {"title": f"{subject}{n} {subject[::-1]}{n * n}?{ending}", "best_answer": "Ask us."}
        for n in range(count)
    ]
    return [row | {"question_id": str(n)} for n, row in enumerate(rows)] if ids else rows


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [
        (faq(40), faq(40), "moved"),
        (faq(40), faq(40, ids=False), "data"),
        (faq(40), faq(3, "wombat"), "data"),
        (faq(3, ids=False), faq(3, ids=False, ending=" Updated."), "data"),
    ],
)
def test_a_later_version_is_followed_with_its_edits(tmp_path, old, new, path):
    build(tmp_path, old)
    update(tmp_path, rows_of(mine="my own"))
    index = build_index(write_questions(tmp_path / path, new), tmp_path / "index", ENGLISH)
    assert sorted(titles(index).values()) == sorted([row["title"] for row in new] + ["my own"])


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [
        (faq(40), faq(40, "wombat"), "other"),
        (faq(40), faq(41), "export-2"),
    ],
)
def test_another_collection_is_refused_unless_it_is_to_replace(tmp_path, caplog, old, new, path):
    build(tmp_path, old)
    update(tmp_path, rows_of(mine="my own"))
    before, data = files_of(tmp_path / "index"), write_questions(tmp_path / path, new)
    with pytest.raises(InputError, match="--replace"):
        build_index(data, tmp_path / "index", ENGLISH)
    assert files_of(tmp_path / "index") == before
    assert build_index(data, tmp_path / "index", ENGLISH, replace=True).size == len(new)
    assert "1 added, 0 removed" in caplog.text
