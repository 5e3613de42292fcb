import random

import numpy as np
import pytest

from ltr.index.format.words import FIELDS
from ltr.index.writing.build import build_index
from ltr.text.analyser import AnalyserSettings
from tests.index.collection import in_batches, write_questions

JAPANESE = AnalyserSettings("ja")
PARTS = [
    *"のをが、。 \n\0😀𠮟",
    *(
        "厚生年金",
        "年金",
        "届かない",
        "のですが",
        "ゴミ袋",
        "C++",
        "3.10",
        "ルイ・ヴィトン",
        "&gt;",
    ),
]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("LTR_THREADS", "1")
    generator = random.Random(0)
    rows = [
        {name: "".join(generator.choices(PARTS, k=generator.randrange(12))) for name in FIELDS}
        | {"question_id": f"q{number}", "category": "年金"}
        for number in range(120)
    ]
    return in_batches(
        write_questions(tmp_path / "data", [r | {"body": f"{r['body']}?"} for r in rows]), 10
    )


def test_indexed_terms_are_those_of_each_text_alone(data, tmp_path):
    index = build_index(data, tmp_path / "index", JAPANESE)
    docs = np.arange(index.size)
    words, compounds = index.words(docs), index.compound_words(docs)
    assert len(words.terms) > 500 and len(compounds.terms) > 20
    for doc, row in enumerate(index.rows(docs)):
        for field, name in enumerate(FIELDS):
            alone = index.analyser.analyse(row[name])
            assert words.of(doc, field).tolist() == index.term_ids(alone.words).tolist()
            assert compounds.of(doc, field).tolist() == index.term_ids(alone.compounds).tolist()
