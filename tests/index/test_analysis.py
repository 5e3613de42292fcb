import random

import numpy as np
import pytest

from ltr.index.format.words import FIELDS
from ltr.index.writing import piece_terms
from ltr.index.writing.build import build_index
from ltr.index.writing.numbering import Numbering
from ltr.text.analyser import AnalyserSettings
from tests.index.collection import files_of, in_batches, write_questions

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


def test_numbering_agrees_with_a_dictionary():
    generator, numbering, expected = random.Random(0), Numbering(), {}
    for count in (0, 1, 5, 3000, 0, 20_000):
        words = [
            "".join(generator.choices("ab\0あ😀", k=generator.randint(1, 7))) for _ in range(count)
        ]
        numbers, new = numbering.number("".join(word + " " for word in words))
        assert sorted(new.split(" ")[:-1]) == sorted(set(words) - set(expected))
        for word in new.split(" ")[:-1]:
            expected[word] = len(expected)
        assert numbers.tolist() == [expected[word] for word in words]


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


def test_forgetting_the_known_pieces_changes_no_byte(data, tmp_path, monkeypatch):
    build_index(data, tmp_path / "remembering", JAPANESE)
    monkeypatch.setattr(piece_terms, "_MOST_PIECES", 100)
    build_index(data, tmp_path / "forgetting", JAPANESE)
    assert files_of(tmp_path / "forgetting") == files_of(tmp_path / "remembering")
