"""Operators, suggestions, `match`, and the columns and marks of results."""

import json
import random

import pandas as pd
import pytest

import ltr
from ltr.retrieve.filters import parse_filter

QUESTIONS = [
    {"question_id": "joined", "title": "児童手当の申請", "best_answer": "窓口で受け付けます"},
    {"question_id": "apart", "title": "児童の手当と育成会", "best_answer": "バスで来てください"},
    {"question_id": "fields", "title": "迷子の児童", "best_answer": "手当をします"},
    {"question_id": "spelled", "title": "引越し手続きの窓口", "best_answer": "市バスの終点です"},
    {"question_id": "cable", "title": "Wi-Fiの申請", "best_answer": "-5度でも使えます"},
    {
        "question_id": "kyoto",
        "title": "京都の窓口",
        "best_answer": "東京都にはありません。京都だけです",
    },
]


@pytest.fixture(scope="module")
def space(workspace_of):
    facts = [("くらし", 5), ("くらし", 9), ("くらし", None), *[("他", 1)] * 3]
    rows = zip(QUESTIONS, facts, strict=True)
    return workspace_of([q | {"category": c, "view_count": views} for q, (c, views) in rows])


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("児童手当", {"joined", "apart", "fields"}),
        ('"児童手当"', {"joined"}),
        ("“児童の手当”", {"apart"}),
        ('"引越手続"', {"spelled"}),
        ('"引っ越し手続"', {"spelled"}),
        ('"児童手当" "育成会"', set()),
        ("児童 -バス", {"joined", "fields"}),
        ("児童　－バス -迷子", {"joined"}),
        ("窓口 -市バス", {"joined", "kyoto"}),
        ('児童 -"手当の申請"', {"apart", "fields"}),
        ("児童 -ペンギン", {"joined", "apart", "fields"}),
        ("-バス", set()),
        ('-バス -"児童手当"', set()),
        ("Wi-Fi -5度", {"cable"}),
        ('"迷子', {"fields"}),
    ],
)
def test_phrases_and_excluded_words(space, text, found):
    assert set(space.searcher().search(text).question_ids) == found


def test_a_filter_with_only_an_excluded_word_lists_its_other_questions(space):
    results = space.searcher().search("-バス", only=ltr.Filter(["くらし"]))
    assert results.question_ids == ["joined", "fields"]


def test_rank_reads_operators_only_when_asked(space, cli, tmp_path):
    (tmp_path / "q.tsv").write_text("1\t児童 -バス\n", encoding="utf-8")
    (tmp_path / "given.tsv").write_text("1\tapart\n1\tjoined\n")
    command = "rank", "--workspace", space.path, "--model", "bm25", "--queries", tmp_path / "q.tsv"
    for given in ((), ("--candidates", tmp_path / "given.tsv")):
        assert "apart" in cli(*command, *given).out
        finished = cli(*command, *given, "--operators")
        assert "joined" in finished.out
        assert "apart" not in finished.out


def test_the_command_takes_a_minus_word_but_not_a_misspelt_option(space, cli):
    finished = cli("search", "児童", "-バス", "-help", "--workspace", space.path, "--json")
    assert {row["question_id"] for row in json.loads(finished.out)["results"]} == {
        "joined",
        "fields",
    }
    finished = cli("search", "児童", "--explian", "--workspace", space.path)
    assert (finished.code, finished.out) == (2, "")


@pytest.mark.parametrize(
    ("text", "match", "missing"),
    [
        ("児童手当 申請", "good", []),
        ("児童手当の申請は休日にどこの窓口でできますか", "good", ["休日"]),
        ("うどん 申請", "weak", ["うどん"]),
        ("迷子 京都 うどん", "weak", ["うどん"]),
        ("量子力学", "none", ["量子力学"]),
    ],
)
def test_match_says_how_well_the_results_fit(space, text, match, missing):
    for depth in (1, 10):
        results = space.searcher().search(text, depth=depth)
        assert (results.match, results.missing_words) == (match, missing)


def test_suggestions_complete_the_last_word_and_each_finds_something(space):
    searcher = space.searcher()
    for typed in ("児童て", "じどうて", "jidout", "児"):
        assert "児童手当" in searcher.suggest(typed), typed
        assert all(searcher.search(text).match == "good" for text in searcher.suggest(typed))
    assert searcher.suggest("申請 まど") == ["申請 窓口"]
    assert searcher.suggest("迷子 まど") == searcher.suggest(" ") == []
    assert len(searcher.suggest("じど", 1)) == 1


def test_a_filter_without_words_lists_the_most_viewed_first(space):
    rows = space.searcher().search("", only=ltr.Filter(["くらし"])).rows
    assert [(row["question_id"], row["score"]) for row in rows] == [
        ("apart", None),
        ("joined", None),
        ("fields", None),
    ]


def test_given_questions_are_described_as_found_ones_are(space):
    searcher = space.searcher()
    found = searcher.search("窓口", highlight=True)
    given = searcher.describe("窓口", ["gone", *found.question_ids], highlight=True)
    assert given.rows == [row | {"score": None} for row in found.rows]
    assert list(found.frame().columns) == list(found.rows[0])


def test_marks_are_on_words_and_not_on_their_characters_elsewhere(space):
    def marked(text, question_id, field):
        (row,) = space.searcher().describe(text, [question_id], highlight=True).rows
        return [(start, row[field][start:end]) for start, end in row["highlights"][field]]

    assert marked("京都", "kyoto", "best_answer") == [(11, "京都")]
    assert marked("ひっこし 手続", "spelled", "title") == [(0, "引越し手続き")]


def test_a_column_of_the_owners_reaches_results_without_code(workspace_of):
    row = {"question_id": "1", "title": "傘", "担当課": "総務課", "keywords": "雨具"}
    space = workspace_of([row], columns={"担当課": "show"})
    (found,) = space.searcher().search("雨具").rows
    assert found["担当課"] == "総務課"
    assert "keywords" not in found
    pd.testing.assert_series_equal(
        space.search("傘")["担当課"], pd.Series(["総務課"], name="担当課")
    )


def test_a_filter_reads_statuses_and_dates_as_a_table_does():
    only = parse_filter(statuses=["解決受付中", "下書き"], after="2016/6/10", before="2018年1月2日")
    assert only.statuses == ["open", "下書き"]
    assert [pd.Timestamp(only.after), pd.Timestamp(only.before)] == [
        pd.Timestamp(2016, 6, 10),
        pd.Timestamp(2018, 1, 2),
    ]
    with pytest.raises(ltr.InputError, match="'soon' is not a date"):
        parse_filter(after="soon")


def test_marks_are_those_that_analysing_the_whole_text_gives(workspace_of):
    choose = random.Random(0)
    sentences = ["子どもと京都へ行く。", "東京都の子供です！", "引越しは明日\n", "ＰＣとpcを買う？"]
    sentences += [
        "窓口は朝から混んでいますので、時間に余裕を持ってお越しください。",
        "……（略）……",
    ] * 4
    texts = ["".join(choose.choices(sentences, k=choose.randint(1, 12))) for _ in range(150)]
    rows = [{"question_id": str(n), "title": "案内", "body": text} for n, text in enumerate(texts)]
    searcher = workspace_of(rows).searcher()
    analyser, ids = searcher.index.analyser, [row["question_id"] for row in rows]
    for typed in ("子供", "京都", "引っ越し", "pc"):
        (word,) = analyser.analyse_query(typed).words
        found = searcher.describe(typed, ids, highlight=True, as_typed=True).rows
        expected = [[span[:2] for span in analyser.spans(text, [word])] for text in texts]
        assert any(expected)
        assert [row["highlights"]["body"] for row in found] == expected
