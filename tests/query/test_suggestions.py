"""Suggestions offer only what can be found, and they and corrections follow every update."""

import random

import pandas as pd
import pytest

import ltr

QUESTIONS = [
    {"question_id": "1", "title": "児童手当の申請", "category": "子育て"},
    {"question_id": "2", "title": "児童館の行事", "category": "施設"},
    {"question_id": "3", "title": "下水道の申請", "category": "水道"},
    {"question_id": "4", "title": "ポスターを貼っていいですか", "category": "施設"},
    {"question_id": "5", "title": "パンフレットの申請", "category": "施設"},
    {"question_id": "6", "title": "ペットボトルの申請", "category": "施設"},
]


@pytest.fixture(scope="module")
def searcher(workspace_of):
    return workspace_of(QUESTIONS).searcher()


def test_a_filter_narrows_suggestions(searcher):
    assert {"児童手当", "児童館"} <= set(searcher.suggest("じどう"))
    offered = searcher.suggest("じどう", only=ltr.Filter(["施設"]))
    assert offered == ["児童", "児童館", "児童館の行事"]
    assert searcher.suggest("げす", only=ltr.Filter(["施設"])) == []


def test_operators_narrow_suggestions(searcher):
    assert searcher.suggest("申請 げす")[0] == "申請 下水道"
    assert searcher.suggest("申請 -下水 げす") == []
    assert searcher.suggest("児童 -手当 ") == ["児童館の行事"]
    assert searcher.suggest("児童 -て") == []


def test_a_verb_is_spelled_as_the_question_spells_it(searcher):
    assert searcher.suggest("ポスター は")[0] == "ポスター 貼る"


@pytest.mark.parametrize(
    ("excluded", "gone"),
    [("ー下水", "3"), ("-げすいどう", "3"), ("-ボトル", "6"), ("-パン", ""), ("ーー", "")],
)
def test_a_word_is_excluded_in_kana_and_as_a_part_of_another(searcher, excluded, gone):
    assert set(searcher.search(f"申請 {excluded}").question_ids) == set("1356") - set(gone)


WORDS = {
    **{"公園": "こうえん", "講演": "こうえん", "後援": "こうえん", "住民": "じゅうみん"},
    **{"接種": "せっしゅ", "摂取": "せっしゅ", "予防": "よぼう", "回収": "かいしゅう"},
    **{"改修": "かいしゅう", "引越し": "ひこし", "引っ越し": "ひっこ", "図書": "としょ"},
    **{"雑草": "ざっそ", "給食": "きゅうしょ", "休職": "きゅうしょく", "側溝": "そこう"},
}


def test_pending_updates_give_the_corrections_and_suggestions_of_a_fresh_build(
    workspace_of, monkeypatch
):
    monkeypatch.setattr("ltr.index.writing.update._ALWAYS_MERGED", 0)
    monkeypatch.setattr("ltr.query.spelling.lexicon._MOST_RARE_WORDS", 4)
    choose, words = random.Random(0), list(WORDS)
    typed = [*WORDS.values(), *("".join(choose.sample(words, 2)) for _ in range(20))]
    typed += [f"{choose.choice(words)} {kana[:2]}" for kana in WORDS.values()]

    def question(number):
        title = "".join(choose.choices(words, [0.75**rank for rank in range(len(words))], k=2))
        return {"question_id": str(number), "title": title}

    def answers(space):
        searcher = space.searcher()
        queries = map(searcher.analyse, typed)
        return [(q.corrected, q.did_you_mean) for q in queries], [*map(searcher.suggest, typed)]

    questions = {str(number): question(number) for number in range(60)}
    space = workspace_of(questions.values())
    first = answers(space)
    for step in range(2):
        removed, replaced = choose.sample(sorted(questions), 2)
        added = [
            question(replaced),
            {"question_id": f"new{step}", "title": "".join(words[-2 - step :])},
        ]
        space.update(add=pd.DataFrame(added), remove=[removed])
        del questions[removed]
        questions |= {row["question_id"]: row for row in added}
        assert space.searcher().index.manifest.pending
        assert answers(space) == answers(workspace_of(questions.values())) != first
