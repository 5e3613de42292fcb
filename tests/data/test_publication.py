"""Which rows of a table are withheld, and when the owner is asked. The text is model-written."""

import json
import random
import re
import shlex
from datetime import date, datetime, timedelta, timezone

import openpyxl
import pandas as pd
import pytest

from ltr import InputError, open_folder
from ltr.cli.options import column_mapping
from ltr.data.questions.table import QuestionTable
from tests.data.faqs import HOLIDAY, OBJECTS, PAIRS, UMBRELLA, pairs

PARKING = ["駐車場はありますか", "30台分あります。"]


def table(column, usual, last):
    return ["質問", "回答", column], [*UMBRELLA, usual], [*PARKING, usual], [*HOLIDAY, last]


def options_in(refusal):
    """The mappings that an error offers, as a shell would pass them."""
    offered = re.findall(r"--columns ('[^']*'|\S*[^\s,])", str(refusal.value))
    return [column_mapping(shlex.split(option)) for option in offered]


@pytest.mark.parametrize(
    ("column", "published", "withheld"),
    [
        ("ステータス", "公開", "非公開"),
        ("状態(公開・非公開)", "公開", "下書き"),
        ("status", "solved", "Draft"),
        ("公開", "○", ""),
        ("published", "TRUE", "FALSE"),
        ("非公開", "", "○"),
        ("公開開始日", "2020/1/1", "2199/1/1"),
        ("掲載終了日", "9999-12-31", "2020/1/1"),
        ("公開開始日", "", "9999-12-31"),
        ("公開終了日時", "2090/3/31 24:00", f"{date.today()} 00:00"),
        ("公開日", "2020/1/1", "2090/1/1"),
        ("掲載日時", "", "2090年1月1日 10時"),
        ("published_at", "2020-01-01T10:00:00.123Z", "2090-01-01T10:00:00+09:00"),
        ("publishedAt", "2020-01-01T00:00:00.000Z", ""),
        ("掲載日", "2024年4月", "2090年4月"),
        ("Web公開日", "即時", "未定"),
        ("公開終了年月日", "未定", "2021/3/31"),
        ("公開期間（終了）", "2090/1/1", "2021/3/31"),
        ("公開期間（開始）", "2020/1/1", "2090/3/31"),
        ("掲載期間", f"2020/4/1 〜 {date.today()}", "2020/4/1～2021/3/31"),
        ("掲載期間", "通年", "2090/4/1～"),
        ("publish_end_date", "0", "2021-03-31"),
        ("deleted_at", "NULL", "2021-03-31 10:00:00"),
        ("削除日", "", f"{date.today()}"),
    ],
)
def test_a_certain_mark_needs_no_question(read, column, published, withheld):
    assert pairs(read(*table(column, published, withheld))) == [UMBRELLA, PARKING]


@pytest.mark.parametrize(
    ("column", "usual", "last"),
    [
        ("ステータス", "1", "0"),
        ("ステータス", "TRUE", "FALSE"),
        ("ステータス", "公開", ""),
        ("ステータス", "", "下書き"),
        ("ステータス", "有効", "終了"),
        ("ステータス", "完了", "確認中"),
        ("ステータス", "解決済み", "職員回答済み"),
        ("ステータス", "回答済", "社内確認済"),
        ("status", "active", "off"),
        ("status", "open", "spam"),
        ("状態", "○", "×"),
        ("状況", "転入", "給水停止"),
        ("FAQステータス", "公開", "非公開"),
        ("現在のステータス", "公開", "下書き"),
        ("承認状況", "承認済", "未承認"),
        ("公開先", "HP, アプリ", "非公開"),
        ("一般公開", "○", "×"),
        ("公開", "○", "来月"),
        ("公開中", "TRUE", "FALSE"),
        ("del_flg", "0", "1"),
        ("削除済み", "", "○"),
        ("社内メモ", "", "非公開"),
        ("備考", "", "※非公開"),
        ("有効期限", "2099/1/1", "2020/3/31"),
        ("担当課", "総務課", "非公開"),
        ("カテゴリ", "施設", "施設 > 社内用"),
    ],
)
def test_any_other_is_refused_with_its_values_and_the_options_to_copy(read, column, usual, last):
    rows = table(column, usual, last)
    with pytest.raises(InputError, match="may mark rows") as refusal:
        read(*rows)
    assert all(text in str(refusal.value) for text in (column, usual, last))
    marked, ignored, rest = (pairs(read(*rows, columns=each)) for each in options_in(refusal))
    assert (marked, ignored) == ([UMBRELLA, PARKING], [UMBRELLA, PARKING, HOLIDAY])
    assert rest == ignored or (column, last) == ("ステータス", "下書き")


@pytest.mark.parametrize(
    ("column", "withheld", "published"),
    [("削除", "1", "0"), ("承認", "0", "1"), ("hidden", "○", "")],
)
def test_the_option_to_copy_is_right_even_if_most_rows_are_withheld(
    read, column, withheld, published
):
    rows = table(column, withheld, published)
    with pytest.raises(InputError) as refusal:
        read(*rows)
    assert pairs(read(*rows, columns=options_in(refusal)[0])) == [HOLIDAY]


@pytest.mark.parametrize("seed", range(4))
def test_no_flag_column_is_passed_over(seed):
    chance = random.Random(seed)
    pieces = [
        "公開",
        "非",
        "削除",
        "済",
        "フラグ",
        "_",
        "is",
        "x",
        "2",
        "区分",
        "課",
        "ﾒﾓ",
        "○",
        "×",
        "0",
    ]

    def word():
        letters = [chr(chance.choice([0x61, 0x3042, 0x30A2, 0x4E00]) + chance.randrange(26))]
        return "".join(chance.choices(pieces + letters * 6, k=chance.randint(1, 4)))

    for _ in range(60):
        name, size = word(), chance.randint(3, 12)
        two = chance.sample(sorted({word(), word(), "", "true", "0"}), 2)
        cells = chance.sample([*two, *chance.choices(two, k=size - 2)], size)
        frame = pd.DataFrame({"質問": [f"問{n}" for n in range(size)], "回答": "答", name: cells})
        try:
            published = sum(map(len, QuestionTable(frame).batches()))
        except InputError as refusal:
            assert name in str(refusal) and "--columns" in str(refusal)
            answered = QuestionTable(frame, {name: f"published:{two[0]}"}).batches()
            assert (
                pd.concat(answered)["title"].tolist()
                == frame["質問"][frame[name] == two[0]].tolist()
            )
        else:
            assert published < size, (name, two)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("HP", "○ ○ △ ×"),
        ("チェック", "済 再 済 未"),
        ("メモ", "改定 追加 改定 作業中"),
        ("備考", "改定 追加 改定 " + "法務の確認が終わるまで、" * 3 + "公開しないでください"),
        ("解禁", "2020/1/1 2020/1/2 2020/1/3 2098/1/1"),
        ("role", "guest member guest admin"),
        ("カテゴリ", "税 ごみ 年金 【社内】手順"),
        ("タグ", "税 ごみ 年金 #draft"),
        ("校正", "校了 初校 校了 未校正"),
        ("利用先", "Web LINE Web 窓口用"),
        ("Phase", "GA Beta GA Superseded"),
        ("反映", "○ ◎ ○ －"),
        ("扱い", "通常 通常 通常 通常 おすすめ お蔵入り"),
        ("備考", "改定 追加 改定 HPには出さないこと"),
        ("カテゴリ", "税 ごみ 年金 廃止"),
    ],
)
def test_a_mark_among_more_than_two_values_raises_the_question(read, column, cells):
    rows = ([f"問{n}", "答", cell] for n, cell in enumerate(cells.split()))
    with pytest.raises(InputError, match=f"column {column} .* may mark rows"):
        read(["質問", "回答", column], *rows)


def test_the_rows_that_are_published_are_those_that_were_surveyed(write, monkeypatch):
    monkeypatch.setattr("ltr.data.tables.source.BLOCK_BYTES", 64)
    monkeypatch.setattr("ltr.data.questions.table._SPOOL_BYTES", 64)
    table = QuestionTable(write("faq.csv", "質問\n" + "".join(f"問{n}\n" for n in range(99))))
    table.publication.check()
    write("faq.csv", "質問,公開\n下書き,×\n")
    assert pd.concat(table.batches())["title"].tolist() == [f"問{n}" for n in range(99)]


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("担当課", "総務課 職員課 情報公開室 市民課"),
        ("担当課", "総務課 市民課 総務課 市民課"),
        ("担当課名", "総務課 保健センター 総務課 総務課"),
        ("根拠", "情報公開条例 地方税法 戸籍法 戸籍法"),
        ("受付時間", "平日のみ 終日 午前 終日"),
        ("確認日", "2020/1/1 2020/1/2 2020/1/3 2020/1/3"),
        ("電話番号", "1111 2222 3333 1111"),
        ("公開URL", "/1 /2 /3 /4"),
        ("表示順", "1 2 3 4"),
        ("備考", "窓口のみで受け付けます 要予約 無料 要予約"),
        ("掲載順", "1 2 3 4"),
        ("掲載ページ", "https://a.jp/1 https://a.jp/public https://a.jp/3 https://a.jp/4"),
        ("更新者", "管理者 山田 佐藤 山田"),
        ("必要書類", "印鑑 不要 住民票 印鑑"),
        ("優先度", "高 中 低 高"),
        ("lang", "ja en ja en"),
        ("ステータス", "回答受付中 解決済み 投票受付中 解決済み"),
        ("カテゴリ", "退会・削除 給水停止 退会・削除 給水停止"),
    ],
)
def test_an_ordinary_column_raises_no_question(read, column, cells):
    rows = ([f"問{n}", "答", cell] for n, cell in enumerate(cells.split()))
    assert len(read(["質問", "回答", column], *rows)) == 4


def test_several_values_may_be_published_and_the_column_still_shown(read):
    rows = ["質問", "回答", "範囲"], [*UMBRELLA, "一般"], [*HOLIDAY, "ＨＰ"], [*PARKING, "社内"]
    questions = read(*rows, columns=column_mapping(["範囲=show,範囲=published:一般|hp"]))
    assert questions["範囲"].tolist() == ["一般", "ＨＰ"]
    with pytest.raises(InputError, match="'publishd:一般' is not a column"):
        read(*rows, columns={"範囲": "publishd:一般"})


@pytest.mark.parametrize("use", ["show", "category", "keywords"])
def test_only_ignoring_a_column_switches_its_marks_off(read, use):
    rows = table("ステータス", "公開", "下書き")
    assert (
        len(read(*rows, columns={"ステータス": use}))
        == len(read(*rows, columns={"*": "ignore"}))
        == 2
    )
    assert len(read(*rows, columns={"ステータス": "ignore"})) == 3
    with pytest.raises(InputError, match="may mark rows"):
        read(*table("区分", "手続き", "非公開"), columns={"区分": use})


def test_a_column_named_as_the_mark_is_for_yes_and_no_and_must_be_there(read):
    mark = {"承認": "published"}
    assert pairs(read(*table("承認", "○", "×"), columns=mark)) == [UMBRELLA, PARKING]
    assert read(*table("承認", "", ""), columns=mark).empty
    with pytest.raises(InputError, match="承認=published:A"):
        read(*table("承認", "A", "B"), columns=mark)
    with pytest.raises(InputError, match="no column 承認, which says"):
        read(*table("担当", "A", "A"), columns=mark)


@pytest.mark.usefixtures("small_blocks")
def test_the_mark_on_the_first_row_of_an_id_holds_for_its_other_wordings(read):
    rows = [["1", f"給付金{n}", "五万円です。", "" if n else "×"] for n in range(30)]
    rows += [["2", *UMBRELLA, "○"], ["2", "雨具はありますか", UMBRELLA[1], ""], ["3", *HOLIDAY, ""]]
    questions = read(["id", "質問", "回答", "公開"], *rows)
    assert (pairs(questions), questions["keywords"].tolist()) == ([UMBRELLA], ["雨具はありますか"])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("order", [1, -1])
def test_a_json_row_without_the_mark_is_withheld_in_any_batch(write, order):
    rows = [OBJECTS[0] | {"published": True}, *({"question": f"案{n}"} for n in range(60))]
    path = write("faq.jsonl", "\n".join(map(json.dumps, rows[::order])))
    assert pairs(open_folder(path).questions()) == [UMBRELLA]


def test_questions_inside_a_category_get_its_name_and_answer_for_its_fields(write):
    rows = [each | {"status": mark} for each, mark in zip(OBJECTS, ("公開", "下書き"), strict=True)]
    group = {"id": "c1", "name": "料金", "description": "料金のご案内", "questions": rows}
    questions = open_folder(write("a.json", json.dumps({"categories": [group]}))).questions()
    assert (pairs(questions), questions["category"].tolist()) == ([UMBRELLA], ["料金"])
    with pytest.raises(InputError, match=r"categories\.hidden"):
        open_folder(
            write("a.json", json.dumps({"categories": [group | {"hidden": 1}]}))
        ).questions()


@pytest.mark.parametrize("field", [{"user_segment_id": 360001}, {"meta": {"draft": True}}])
def test_a_field_of_one_article_is_asked_about(write, field):
    articles = [OBJECTS[0] | {"draft": False}, OBJECTS[1] | {"draft": False} | field]
    with pytest.raises(InputError, match=f"column {next(iter(field))}") as refusal:
        open_folder(path := write("a.json", json.dumps({"articles": articles}))).questions()
    assert pairs(open_folder(path, columns=options_in(refusal)[0]).questions()) == [UMBRELLA]


@pytest.mark.parametrize("name", ["faq.xlsx", "faq.json"])
def test_several_sheets_or_lists_are_refused_until_named_and_then_read_whole(tmp_path, name):
    parts = {
        "傘": [{"ID": 1, **OBJECTS[0]}],
        "休館": OBJECTS[1:],
        "社内用": [{"質問": "鍵", "回答": "金庫"}],
    }
    (tmp_path / "faq.json").write_text(json.dumps(parts))
    with pd.ExcelWriter(tmp_path / "faq.xlsx") as book:
        for sheet, rows in parts.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(InputError, match=r"傘, 休館, 社内用 all hold questions; .* --sheets"):
        open_folder(tmp_path / name).questions()
    assert pairs(open_folder(tmp_path / name, sheets=["傘", "休館"]).questions()) == PAIRS
    with pytest.raises(InputError, match=r"there is no \w+ '旧'"):
        open_folder(tmp_path / name, sheets=["傘", "旧"]).questions()


@pytest.mark.parametrize("name", ["faq.xlsx", "faq.json"])
@pytest.mark.parametrize("sheet", ["下書き", "社内用FAQ", "Archived"])
def test_a_lone_sheet_or_list_with_a_doubtful_name_is_read_only_once_named(tmp_path, name, sheet):
    (tmp_path / "faq.json").write_text(json.dumps({sheet: OBJECTS}))
    pd.DataFrame(OBJECTS).to_excel(tmp_path / "faq.xlsx", sheet_name=sheet, index=False)
    with pytest.raises(InputError, match=f"--sheets '?{sheet}"):
        open_folder(tmp_path / name).questions()
    assert pairs(open_folder(tmp_path / name, sheets=[sheet]).questions()) == PAIRS


@pytest.mark.parametrize(
    "title",
    [
        *["【社内用】鍵", "鍵（非公開）", "鍵 [Draft]", "【保留】鍵", "DRAFT: 鍵", "鍵※非公開"],
        *["※社内用\u3000鍵", "【\u3000社内用\u3000】鍵", "鍵" * 100 + "※\u3000非公開"],
        "鍵【" + " " * 70 + "社内用】",
    ],
)
def test_a_label_at_either_end_of_a_title_raises_the_question(write, title):
    public = ["【重要】傘", "Error 500 (Internal Server Error)", "非公開にするには", "hide()とは"]
    path = write("faq.csv", "\n".join(["質問", *public, "【下書き】案", title]))
    with pytest.raises(InputError, match="title_flag") as refusal:
        open_folder(path).questions()
    withholding, ignoring, _ = options_in(refusal)
    assert open_folder(path, columns=withholding).questions()["title"].tolist() == public
    assert open_folder(path, columns=ignoring).questions()["title"].tolist() == [*public, title]


def test_a_label_at_the_start_of_an_answer_raises_the_question(read):
    rows = ["質問", "回答"], UMBRELLA, ["鍵", "※社外秘※ 金庫にあります。"]
    with pytest.raises(InputError, match="※社外秘※") as refusal:
        read(*rows)
    assert pairs(read(*rows, columns=options_in(refusal)[0])) == [UMBRELLA]


@pytest.mark.parametrize("look", ["hidden row", "struck row"])
def test_a_hidden_or_struck_row_of_a_sheet_raises_the_question(tmp_path, look):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("FAQ")
    for row in (["質問", "回答"], UMBRELLA, HOLIDAY, PARKING):
        sheet.append(row)
    sheet["A2"].font = openpyxl.styles.Font(bold=True, strike=False)
    sheet["A3"].font = openpyxl.styles.Font(strike=look == "struck row")
    sheet.row_dimensions[3].hidden = look == "hidden row"
    book.save(path := tmp_path / "faq.xlsx")
    with pytest.raises(InputError, match=look) as refusal:
        open_folder(path).questions()
    withheld, ignored, _ = (open_folder(path, columns=o).questions() for o in options_in(refusal))
    assert (pairs(withheld), len(ignored)) == ([UMBRELLA, PARKING], 3)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("区分(1=公開,0=非公開)", "1 1 1 0"),
        ("公開先", "HP|LINE HP|LINE HP|LINE 社内"),
        ("status", "open solved open spam"),
        ("キーワード", "料金 解約 配送 公開前"),
    ],
)
def test_each_option_of_a_refusal_works_when_copied(read, column, cells):
    rows = [["質問", "回答", column], *([f"問{n}", "答", c] for n, c in enumerate(cells.split()))]
    with pytest.raises(InputError) as refusal:
        read(*rows)
    titles = [read(*rows, columns=each)["title"].str.cat() for each in options_in(refusal)]
    assert titles == ["問0問1問2", "問0問1問2問3", "問0問1問2問3"]


def test_a_remark_beside_a_sheets_table_is_a_column_like_any_other(tmp_path):
    rows = ["質問", "回答"], UMBRELLA, PARKING, [*HOLIDAY, "", "非公開"]
    frame = pd.DataFrame([dict(enumerate(row)) for row in rows])
    frame.to_excel(path := tmp_path / "faq.xlsx", header=False, index=False)
    with pytest.raises(InputError, match=r"column 4 \(blank, '非公開'\)") as refusal:
        open_folder(path).questions()
    answer = options_in(refusal)[0]
    assert pairs(open_folder(path, columns=answer).questions()) == [UMBRELLA, PARKING]


def test_a_corpus_in_beirs_layout_raises_no_question(write):
    rows = (
        {"_id": n, "title": "題", "text": "文", "metadata": {"public": n > 0}} for n in range(3)
    )
    assert (
        len(open_folder(write("corpus.jsonl", "\n".join(map(json.dumps, rows)))).questions()) == 3
    )


def test_a_communitys_status_may_be_named_in_either_language(read):
    columns = {"status": "published:solved|投票受付中"}
    rows = [*UMBRELLA, "解決済み"], [*PARKING, "voting"], [*HOLIDAY, "spam"]
    assert pairs(read(["質問", "回答", "status"], *rows, columns=columns)) == [UMBRELLA, PARKING]


def test_the_date_of_a_draft_is_not_read(read):
    rows = [*UMBRELLA, "公開", "2020/4/1"], [*HOLIDAY, "下書き", "春ごろ"]
    assert pairs(read(["質問", "回答", "ステータス", "公開日"], *rows)) == [UMBRELLA]


def test_prose_under_the_name_of_a_status_withholds_nothing(read):
    rows = ["状況", "回答"], ["印刷が停止した", "電源を入れ直します。"]
    assert pairs(read(*rows, columns={"状況": "title"})) == [rows[1]]


@pytest.mark.parametrize("hours", [-11, 0, 14])
def test_a_period_with_a_time_zone_starts_at_the_same_moment_everywhere(read, hours):
    now, hour = datetime.now(timezone(timedelta(hours=hours))), timedelta(hours=1)
    rows = [*UMBRELLA, (now - hour).isoformat()], [*HOLIDAY, (now + hour).isoformat()]
    assert pairs(read(["質問", "回答", "published_at"], *rows)) == [UMBRELLA]


def test_an_unclear_day_of_publication_is_refused_with_a_way_out(read):
    with pytest.raises(InputError, match=r"faq.tsv:2: 掲載日 '来月' .* --columns 掲載日=ignore"):
        read(["質問", "回答", "掲載日"], [*UMBRELLA, "来月"])


def test_a_table_gives_the_same_rows_in_one_batch_and_in_many(read, monkeypatch):
    hidden = '<p>月曜日。<span style="display:none">内部メモ</span></p>'
    rows = [["id", "title", "body"], ["0", "傘", "<p>受付</p>"], ["0", "かさ", "<p>受付</p>"]]
    rows += [[str(n), "休館日", hidden if n < 30 or n % 3 == 0 else "月曜"] for n in range(1, 60)]
    whole = read(*rows, rows[3])
    monkeypatch.setattr("ltr.data.tables.source.BLOCK_BYTES", 400)
    pd.testing.assert_frame_equal(read(*rows, rows[3]), whole, check_like=True)
    assert len(whole) == 60 and not whole["best_answer"].str.contains("内部").any()


def test_an_unpublished_answer_is_left_out(write):
    write("questions.csv", "id,質問\n1,傘\n")
    path = write("answers.csv", "question_id,回答,公開\n1,下書きです,0\n1,受付です,1\n1,未確認,\n")
    (row,) = open_folder(path.parent).questions().itertuples()
    assert (row.best_answer, row.other_answers) == ("受付です", "")


def test_a_flag_among_the_answers_is_asked_about(write):
    write("questions.csv", "id,質問\n1,傘\n")
    path = write("answers.csv", "question_id,回答,確認\n1,甲,済\n1,乙,済\n1,丙,未\n").parent
    with pytest.raises(InputError, match=r"answers\.確認=published:済") as refusal:
        open_folder(path).questions()
    assert (
        open_folder(path, columns=options_in(refusal)[0]).questions()["best_answer"][0]
        == "甲\n\n乙"
    )
