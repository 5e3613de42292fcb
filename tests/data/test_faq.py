"""FAQ tables as site owners have them. All the text is model-written."""

import json
import re
from datetime import date, datetime, timedelta, timezone

import pandas as pd
import pytest

from ltr import InputError, open_folder
from ltr.cli.options import column_mapping
from ltr.data.lasting_ids import fingerprints
from ltr.data.markup import plain_text, safe_html, safe_url

UMBRELLA, HOLIDAY = (
    ["傘は借りられますか", "受付で貸し出します。"],
    ["休館日はいつですか", "月曜日です。"],
)
PAIRS = [UMBRELLA, HOLIDAY]
OBJECTS = [{"question": question, "answer": answer} for question, answer in PAIRS]


@pytest.fixture
def read(write):
    def table(*rows, name="faq.tsv", **options):
        text = "".join("\t".join(row) + "\n" for row in rows)
        return open_folder(write(name, text), **options).questions()

    return table


def pairs(questions):
    return questions[["title", "best_answer"]].to_numpy().tolist()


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
    monkeypatch.setattr("ltr.data.source.BLOCK_BYTES", 200)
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
    monkeypatch.setattr("ltr.data.source.BLOCK_BYTES", 200)
    header, drafts = ["質問", "回答", column], [[f"案{n}", "未定", draft] for n in range(60)]
    rows = [[*UMBRELLA, published], *drafts]
    assert pairs(read(header, *rows[:: -1 if drafts_first else 1])) == [UMBRELLA]
    assert len(read(header, *drafts)) == 60  # A column that marks nothing is not in use.


def test_a_json_row_without_the_mark_is_withheld_in_a_later_batch_too(write, monkeypatch):
    monkeypatch.setattr("ltr.data.source.BLOCK_BYTES", 200)
    rows = [OBJECTS[0] | {"published": True}, *({"question": f"案{n}"} for n in range(60))]
    path = write("faq.jsonl", "\n".join(map(json.dumps, rows)))
    assert pairs(open_folder(path).questions()) == [UMBRELLA]


def test_a_mark_that_only_late_json_rows_have_is_refused(write, monkeypatch):
    monkeypatch.setattr("ltr.data.source.BLOCK_BYTES", 200)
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
    monkeypatch.setattr("ltr.data.source.BLOCK_BYTES", 400)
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


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [
        OBJECTS,
        {"published": OBJECTS, "drafts": OBJECTS * 2},
        {"umbrellas": OBJECTS[:1], "holidays": OBJECTS[1:]},
        [{"questions": [question, "別の言い方"], "answer": answer} for question, answer in PAIRS],
        [{"title": {"rendered": q}, "content": {"rendered": f"<p>{a}</p>"}} for q, a in PAIRS],
        {"mainEntity": [{"name": q, "acceptedAnswer": {"text": a}} for q, a in PAIRS]},
        {"title": "よくある質問", "faqs": OBJECTS},
        {"data": {"tags": [{"name": "a"}] * 3, "items": OBJECTS}},
        [{"group": "施設", "items": OBJECTS[:1]}, {"group": "日程", "items": OBJECTS[1:]}],
    ],
)
def test_a_json_document_loads(write, document, indent):
    assert (
        pairs(open_folder(write("a.json", json.dumps(document, indent=indent))).questions())
        == PAIRS
    )


def test_json_lines_may_be_named_json_and_broken_json_names_its_line(write):
    assert (
        pairs(open_folder(write("a.json", "\n".join(map(json.dumps, OBJECTS)))).questions())
        == PAIRS
    )
    with pytest.raises(InputError, match=r"a\.json:3: broken JSON"):
        open_folder(write("a.json", '[\n{"question": "a"}\n{"question": "b"}]')).questions()


@pytest.mark.parametrize(
    ("rows", "mapping"),
    [
        (PAIRS, "1=title,2=best_answer"),
        ([["FAQ一覧", ""], *PAIRS], "1=title,2=best_answer"),
        ([[*pair, "https://example.jp/"] for pair in PAIRS], "1=title,2=best_answer,3=url"),
        ([["1", *UMBRELLA], ["2", *HOLIDAY]], "1=question_id,2=title,3=best_answer"),
        ([["施設", *pair] for pair in PAIRS], "2=title,3=best_answer"),
    ],
)
def test_a_file_without_a_header_is_refused_with_the_columns_that_load_it(read, rows, mapping):
    with pytest.raises(InputError, match=f"no header.* --columns {mapping}$"):
        read(*rows)
    assert pairs(read(*rows, columns=column_mapping(mapping.split(",")))) == PAIRS


@pytest.mark.parametrize(
    "header",
    [
        "問い合わせ文 応答文",
        "サンプル問い合わせ文 サンプル応答文",
        "よくあるご質問 回答（必須）",
        "Q(質問) A(回答)",
        "Questions Response",
    ],
)
def test_more_names_for_question_and_answer(read, header):
    assert pairs(read(header.split(), *PAIRS)) == PAIRS


def test_questions_are_not_indexed_without_their_evident_answers(read):
    with pytest.raises(InputError, match="--columns ご案内=best_answer"):
        read(["質問", "ご案内"], *PAIRS)
    assert len(read(["質問", "ご案内"], *PAIRS, columns={"ご案内": "ignore"})) == 2
    assert len(read(["質問", "担当"], [UMBRELLA[0], "総務課"])) == 1


@pytest.mark.parametrize("names", ["カテゴリ1 カテゴリ2", "大分類 小分類", "Category Subcategory"])
def test_category_columns_are_levels(read, names):
    questions = read(["質問", *names.split()], ["傘", "施設", "備品"], ["休館日", "施設", ""])
    assert questions["category"].tolist() == ["施設 > 備品", "施設"]
    swapped = read(["質問", *names.split()[::-1]], ["傘", "備品", "施設"])
    assert swapped["category"][0] == "施設 > 備品"


def test_keywords_links_and_columns_to_show(read):
    header = ["質問", "関連ワード", "類似質問1", "URL", "担当課", "内線"]
    rows = (
        ["傘", "雨具", "傘の貸出", "https://example.jp/1", "総務課", "12"],
        ["休館日", "", "", "javascript:x()", "", ""],
    )
    questions = read(header, *rows, columns={"担当課": "show"})
    assert questions[["keywords", "url", "担当課"]].to_numpy().tolist() == [
        ["雨具\n傘の貸出", "https://example.jp/1", "総務課"],
        ["", "", ""],
    ]
    assert "内線" not in questions


@pytest.mark.parametrize("header", ["Question Answer QnaId", "質問 回答 備考"])
@pytest.mark.usefixtures("small_blocks")
def test_phrasings_of_one_answer_are_one_question(read, header):
    others = [[title, UMBRELLA[1], "1"] for title in ("傘を借りたい", "傘の貸出")]
    questions = read(header.split(), [*UMBRELLA, "1"], *others, [*HOLIDAY, "2"])
    assert pairs(questions) == PAIRS
    assert questions["keywords"].tolist() == ["傘を借りたい\n傘の貸出", ""]


def test_rows_with_their_own_ids_or_a_short_answer_stay_apart(read):
    assert len(read(["id", "質問", "回答"], ["1", *UMBRELLA], ["2", "傘の貸出", UMBRELLA[1]])) == 2
    assert (
        len(read(["質問", "回答"], ["傘はある?", "はい。"], ["駐車場はある?", "はい。"], HOLIDAY))
        == 3
    )


def test_an_html_answer_is_indexed_as_text_and_other_text_stays(read):
    markup = '<p>受付で<br><a href="https://example.jp/">申込</a></p><script>x()</script>'
    plain = ["a < b かつ <注意> &lt;", "改行には <br> タグを使います", "#include <stdio.h>"]
    questions = read(["質問", "回答"], *([f"問{n}", a] for n, a in enumerate([markup, *plain])))
    assert questions["best_answer"].tolist() == ["受付で\n申込", *plain]
    assert questions["answer_html"].tolist() == [markup, "", "", ""]
    assert plain_text("<p>宛先 <info@example.jp></p>") == "宛先 <info@example.jp>"


@pytest.mark.parametrize(
    "markup",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        '<a href=" jaVascript:alert(1)" onclick="alert(1)">x</a>',
        '<a href="https://a.example/>https://b.example/onclick=y">x</a>',
        '<svg><style><a title="</style><img src onerror=alert(1)>">',
        '<p style="background:url(x)">https://a.example/"onmouseover="x</p>',
    ],
)
def test_sanitised_html_has_only_harmless_tags(markup):
    shape = r'</?(a|p)( href="https://[^"]*")?( rel="[a-z ]*")?>'
    assert "<" not in re.sub(shape, "", safe_html(markup))


def test_bare_addresses_become_links_once():
    shown = safe_html('<p>https://a.example/x?a=1&b=2。<a href="/c">https://c.example</a></p>')
    assert re.findall('href="(.*?)"', shown) == ["https://a.example/x?a=1&amp;b=2", "/c"]


@pytest.mark.parametrize(
    "url", ["javascript:x", "data:,x", "//a.example", "/\\a", "/\t/a", "a.html"]
)
def test_only_web_addresses_are_links(url):
    assert safe_url(url) == ""


def test_all_answers_are_kept_best_first(write):
    write("answers.csv", "question_id,body,score\n1,丙,0\n1,甲,5\n1,乙,1\n")
    question = open_folder(write("questions.csv", "id,title\n1,傘\n").parent).questions().iloc[0]
    assert (question["best_answer"], json.loads(question["other_answers"])) == ("甲", ["乙", "丙"])


@pytest.mark.parametrize(
    ("edited", "is_the_same"),
    [
        ([HOLIDAY[0], "火曜日になりました。"], True),
        (["お休みを教えて", HOLIDAY[1]], True),
        (["休館日はいつでしょうか", "月曜日です"], True),
        (["駐車場はありますか", "北口にあります。"], False),
    ],
)
def test_an_edited_question_keeps_its_id(write, read, edited, is_the_same):
    before = read(["質問", "回答"], *PAIRS)
    data = open_folder(
        write("b.tsv", "\n".join(map("\t".join, [["質問", "回答"], edited, UMBRELLA])))
    )
    data.earlier = lambda _: pd.concat([fingerprints(before), before.iloc[:, 1:4]], axis=1)
    changed, unchanged = data.questions()["question_id"]
    assert unchanged == before["question_id"][0]
    assert (changed == before["question_id"][1]) == is_the_same


def test_every_sheet_of_questions_is_read_but_that_of_drafts(tmp_path):
    sheets = {"傘": [[*UMBRELLA, "備品"]], "休館": [HOLIDAY], "下書き": [["値上げ", "未定です。"]]}
    with pd.ExcelWriter(tmp_path / "faq.xlsx") as book:
        for name, rows in sheets.items():
            header = ["質問", "回答", "カテゴリ"][: len(rows[0])]
            pd.DataFrame(rows, columns=header).to_excel(book, sheet_name=name, index=False)
    assert pairs(open_folder(tmp_path).questions()) == PAIRS


def test_different_questions_may_share_a_stock_answer(read):
    stock = "市民課の窓口へお問い合わせください。"
    rows = ["住民票を取りたい", stock], ["印鑑登録をしたい", stock], HOLIDAY
    assert pairs(read(["質問", "回答"], *rows)) == list(rows)


def test_what_an_answer_hides_stays_hidden_unless_that_is_all_of_it():
    assert plain_text("<p>回答</p><p style='display: none'>内部メモ</p>") == "回答"
    assert plain_text("<div hidden><p>回答</p></div>") == "回答"


def test_what_is_meant_for_staff_is_not_the_answer(read):
    rows = (
        [UMBRELLA[0], "在庫は倉庫です。", UMBRELLA[1] + "<!-- メモ -->"],
        ["【下書き】値上げ", "", "未定"],
    )
    assert pairs(read(["質問", "回答（社内用）", "回答（公開用）"], *rows)) == [UMBRELLA]


def test_an_image_becomes_a_link_and_a_link_that_cannot_work_becomes_text():
    shown = safe_html('<img src="/map.png" alt="地図"><a href="form.pdf">申込書</a>')
    assert (re.findall('href="(.*?)"', shown), plain_text(shown)) == (["/map.png"], "[地図]申込書")
