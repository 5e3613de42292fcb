import json

import pytest

import ltr


@pytest.fixture(scope="session")
def workspace_of(tmp_path_factory):
    """Indexes questions that are given as rows, or as titles, which are then their ids too."""

    def make(questions, **options):
        folder = tmp_path_factory.mktemp("questions")
        rows = ({"question_id": q, "title": q} if isinstance(q, str) else q for q in questions)
        (folder / "data").mkdir()
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        (folder / "data" / "questions.jsonl").write_text(lines, encoding="utf-8")
        space = ltr.Workspace(folder / "workspace", folder / "data", **options)
        space.index()
        return space

    return make
