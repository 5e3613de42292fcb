"""Results that are found only by meaning."""

import pandas as pd
import pytest

import ltr

RUBBISH = "大型の家具や寝具は粗大ごみとして収集します。"
DOG = "愛犬の登録は保健所でできます。"
FILLER = "平日の九時から受け付けています。土曜日は休みです。"
QUESTIONS = [
    ("rubbish", "収集の申し込み", f"{FILLER}{RUBBISH}詳しくは電話でお尋ねください。", "生活"),
    ("dog", "登録の手続き", FILLER + DOG, "動物"),
    ("tax", "確定申告の期限", "三月十五日までです。", "税"),
    ("bare", "夜に眠れない", "", "健康"),
]


def site(folder, **recipe):
    columns = ["question_id", "title", "best_answer", "category"]
    pd.DataFrame(QUESTIONS, columns=columns).to_csv(folder / "questions.csv", index=False)
    space = ltr.Workspace(folder / ".ltr", folder)
    space.train(ltr.Recipe(**recipe))
    return space


@pytest.fixture(scope="module")
def space(default_encoder, tmp_path_factory):
    return site(tmp_path_factory.mktemp("meaning"), semantic=True, adapt_seconds=0)


def passages(space, text):
    results = space.searcher().describe(text, [q[0] for q in QUESTIONS], highlight=True)
    return {row["question_id"]: row["passage"] for row in results.rows}


def test_the_sentence_with_a_similar_word_is_shown_even_without_the_encoder(tmp_path):
    space = site(tmp_path, semantic=False)
    assert passages(space, "ソファ")["rubbish"] == RUBBISH
    shown = passages(space, "チワワ")
    assert (shown["dog"], shown["bare"]) == (DOG, None)
    assert passages(space, "保健所")["dog"] is None  # It has a word to highlight.


def test_the_encoder_chooses_for_a_query_in_another_language(space):
    first = space.searcher().search("Hund anmelden", highlight=True).rows[0]
    assert (first["question_id"], first["passage"]) == ("dog", DOG)


def test_operators_and_filters_hold_for_what_only_meaning_finds(space):
    def found(text, **options):
        return list(space.search(text, **options)["question_id"])

    assert found("insomnia")[0] == "bare" and found("insomnia", model="bm25") == []
    assert "bare" not in found("insomnia -夜")
    assert found('insomnia "確定申告"') == ["tax"]
    assert found("insomnia", only=ltr.Filter(categories=["動物"])) == ["dog"]


def test_a_removed_question_is_not_found_by_meaning(default_encoder, tmp_path):
    space = site(tmp_path, semantic=True, adapt_seconds=0)
    space.update(remove=["bare"])
    assert set(space.search("insomnia")["question_id"]) <= {"rubbish", "dog", "tax"}
