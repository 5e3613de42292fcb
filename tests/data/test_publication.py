"""Which rows of a FAQ table are withheld. All the text is model-written."""

import json
from datetime import date, datetime, timedelta, timezone

import pandas as pd
import pytest

from ltr import InputError, open_folder
from tests.data.faqs import HOLIDAY, OBJECTS, PAIRS, UMBRELLA, pairs


@pytest.mark.parametrize(
    ("column", "published", "withheld"),
    [
        ("ステータス", "公開", "非公開"),
        ("ステータス", "", "下書き"),
        ("status", "solved", "Draft"),
        ("公開状態", "公開中", "公開終了"),
        ("公開", "○", ""),
        ("公開フラグ", "1", "0"),
        ("公開/非公開", "公開", "非公開"),
        ("掲載", "する", "しない"),
        ("is_published", "TRUE", "FALSE"),
        ("post_status", "publish", "pending"),
        ("非公開", "", "○"),
        ("削除フラグ", "0", "1"),
        ("状態(公開・非公開)", "公開", "非公開"),
        ("ステータス", "公開（更新あり）", "非公開"),
        ("Status", "Published", "Review"),
        ("Status", "Published", "Publish later"),
        ("ステータス", "公開", "更新中"),
        ("ステータス", "", "公開申請中"),
        ("ステータス", "回答済み", "掲載（見送り）"),
        ("備考", "下書きを直した", "下書き"),
        ("公開区分", "外部", "内部"),
        ("公開開始日", "2020/1/1", "2199/1/1"),
        ("掲載終了日", "9999-12-31", "2020/1/1"),
        ("公開開始日", "", "9999-12-31"),
        ("公開終了日時", "2090/3/31 24:00", f"{date.today()} 00:00"),
        ("公開日", "2020/1/1", "2090/1/1"),
        ("掲載日時", "", "2090年1月1日 10時"),
        ("published_at", "2020-01-01T10:00:00.123Z", "2090-01-01T10:00:00+09:00"),
        ("公開", "2020/1/1～", "2090/1/1"),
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
        ("status", "active", "expired"),
        ("ステータス", "承認済", "確認中"),
    ],
)
def test_an_unpublished_row_is_left_out(read, column, published, withheld):
    rows = ["質問", "回答", column], [*UMBRELLA, published], [*HOLIDAY, withheld]
    assert pairs(read(*rows)) == [UMBRELLA]


@pytest.mark.parametrize(
    ("column", "published", "withheld", "use"),
    [
        ("ステータス", "公開", "下書き", "show"),
        ("ステータス", "公開", "下書き", "category"),
        ("公開範囲", "一般", "社内", "show"),
        ("公開範囲", "一般", "社内", "keywords"),
        ("公開", "○", "×", "status"),
        ("区分", "手続き", "非公開", "category"),
        ("公開終了日", "2090/1/1", "2020/1/1", "show"),
        ("公開開始日", "2020/1/1", "2090/1/1", "created_at"),
    ],
)
def test_only_ignoring_a_column_switches_its_marks_off(read, column, published, withheld, use):
    rows = ["質問", "回答", column], [*UMBRELLA, published], [*HOLIDAY, withheld]
    questions = read(*rows, columns={column: use})
    assert pairs(questions) == [UMBRELLA]
    expected = pd.Timestamp(published) if use == "created_at" else published
    assert questions[column if use == "show" else use].tolist() == [expected]
    assert pairs(read(*rows, columns={column: "ignore"})) == PAIRS


def test_a_mapped_column_may_hold_words_that_are_no_marks(read):
    rows = ["質問", "回答", "掲載区分"], [*UMBRELLA, "市民向け"], [*HOLIDAY, "事業者向け"]
    staff = ["鍵はどこですか", "金庫です。", "職員向け"]
    questions = read(*rows, staff, columns={"掲載区分": "category"})
    assert questions["category"].tolist() == ["市民向け", "事業者向け"]


def test_the_date_of_a_draft_is_not_read(read):
    rows = [*UMBRELLA, "公開", "2020/4/1"], [*HOLIDAY, "下書き", "春ごろ"]
    assert pairs(read(["質問", "回答", "ステータス", "公開日"], *rows)) == [UMBRELLA]


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize(
    ("column", "published", "withheld"),
    [("ステータス", "", "下書き"), ("公開終了日", "2090/1/1", "2020/1/1"), ("公開", "○", "×")],
)
def test_the_mark_on_a_questions_first_row_holds_for_its_other_phrasings(
    read, monkeypatch, column, published, withheld, has_ids
):
    monkeypatch.setattr("ltr.data.tables.source.BLOCK_BYTES", 200)
    secret = "一人五万円を郵送で申請できます。"
    rows = [
        ["id", "質問", "回答", column],
        *(["1", f"給付金{n}", secret, "" if n else withheld] for n in range(30)),
        ["2", *UMBRELLA, published],
        ["2", "雨具はありますか", UMBRELLA[1], published],
        ["3", *HOLIDAY, published],
    ]
    questions = read(*(row[not has_ids :] for row in rows))
    assert pairs(questions) == PAIRS
    assert questions["keywords"].tolist() == ["雨具はありますか", ""]


def test_a_phrasing_with_a_mark_of_its_own_keeps_it(read):
    rows = ["傘の案", UMBRELLA[1], "下書き"], [*UMBRELLA, "公開"]
    assert pairs(read(["質問", "回答", "ステータス"], *rows)) == [UMBRELLA]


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


@pytest.mark.parametrize("drafts_first", [False, True])
@pytest.mark.parametrize(
    ("column", "published", "draft"), [("公開", "○", ""), ("ステータス", "公開", "確認中")]
)
def test_a_mark_in_one_batch_withholds_the_unmarked_rows_of_all(
    read, monkeypatch, column, published, draft, drafts_first
):
    monkeypatch.setattr("ltr.data.tables.source.BLOCK_BYTES", 200)
    header, drafts = ["質問", "回答", column], [[f"案{n}", "未定", draft] for n in range(60)]
    rows = [[*UMBRELLA, published], *drafts]
    assert pairs(read(header, *rows[:: -1 if drafts_first else 1])) == [UMBRELLA]
    assert len(read(header, *drafts)) == 60  # A column that marks nothing is not in use.


def test_a_json_row_without_the_mark_is_withheld_in_a_later_batch_too(write, monkeypatch):
    monkeypatch.setattr("ltr.data.tables.source.BLOCK_BYTES", 200)
    rows = [OBJECTS[0] | {"published": True}, *({"question": f"案{n}"} for n in range(60))]
    path = write("faq.jsonl", "\n".join(map(json.dumps, rows)))
    assert pairs(open_folder(path).questions()) == [UMBRELLA]


def test_a_mark_that_only_late_json_rows_have_is_refused(write, monkeypatch):
    monkeypatch.setattr("ltr.data.tables.source.BLOCK_BYTES", 200)
    rows = [*({"question": f"案{n}"} for n in range(60)), OBJECTS[0] | {"published": True}]
    with pytest.raises(InputError, match=r"faq.jsonl:\d+: no row before this line has 'published'"):
        open_folder(write("faq.jsonl", "\n".join(map(json.dumps, rows)))).questions()


def test_data_that_lacks_the_column_named_as_the_mark_is_refused(read):
    with pytest.raises(InputError, match="no column 承認 to say"):
        read(["質問", "回答", "承認済"], [*UMBRELLA, ""], columns={"承認": "published"})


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


def test_a_column_that_is_named_as_the_mark_withholds_every_empty_row(read):
    assert read(["質問", "回答", "承認"], [*UMBRELLA, ""], columns={"承認": "published"}).empty


def test_an_unclear_mark_of_publication_is_refused_and_any_column_can_be_one(read):
    with pytest.raises(InputError, match=r"faq.tsv:2: 公開 '来月'.*--columns 公開=ignore"):
        read(["質問", "回答", "公開"], [*UMBRELLA, "来月"])
    assert len(read(["質問", "回答", "公開"], [*UMBRELLA, "来月"], columns={"公開": "ignore"})) == 1
    rows = ["質問", "回答", "承認"], [*UMBRELLA, "○"], [*HOLIDAY, "×"]
    assert pairs(read(*rows, columns={"承認": "published"})) == [UMBRELLA]
