"""FAQ tables as site owners have them. All the text is model-written."""

import json
import re

import pytest

from ltr import InputError, open_folder
from ltr.cli.options import column_mapping
from ltr.data.markup import plain_text, safe_html, safe_url
from tests.data.faqs import HOLIDAY, OBJECTS, PAIRS, UMBRELLA, pairs


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "document",
    [
        OBJECTS,
        {"private_insurance": OBJECTS},
        [each | {"comments": [{"body": "助かりました"}]} for each in OBJECTS],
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
        ([["1", *UMBRELLA], ["2", *HOLIDAY]], "1=question_id,2=title,3=best_answer"),
        ([["施設", *pair] for pair in PAIRS], "2=title,3=best_answer"),
    ],
)
def test_a_file_without_a_header_is_refused_until_its_columns_are_named(read, rows, mapping):
    with pytest.raises(InputError, match="YOURS may be a number") as refusal:
        read(*rows)
    assert "=title" not in str(refusal.value)  # A guess could make the answers the titles.
    assert pairs(read(*rows, columns=column_mapping([mapping]))) == PAIRS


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


@pytest.mark.usefixtures("small_blocks")
def test_rows_with_one_id_are_one_question(read):
    others = [[title, UMBRELLA[1], "1"] for title in ("傘を借りたい", "傘の貸出")]
    questions = read(["Question", "Answer", "QnaId"], [*UMBRELLA, "1"], *others, [*HOLIDAY, "2"])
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
    shape = r'</?(a|p)( href="(https://[^"]*|x)")?( rel="[a-z ]*")?>'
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


def test_different_questions_may_share_an_answer(read):
    stock = "申し訳ございませんが、ご遠慮いただいております。"
    rows = ["ペットを連れて入れますか", stock], ["館内で写真を撮れますか", stock], HOLIDAY
    assert pairs(read(["質問", "回答"], *rows)) == list(rows)


def test_what_is_meant_for_staff_is_not_the_answer(read):
    rows = (
        [UMBRELLA[0], "在庫は倉庫です。", UMBRELLA[1] + "<!-- メモ -->"],
        ["【下書き】値上げ", "", "未定"],
    )
    header = ["質問", "回答（社内用）", "回答（公開用）"]
    assert pairs(read(header, *rows, columns={"*": "ignore"})) == [UMBRELLA]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ('答<div style="display:none"><div>a</div><div>b</div></div>', "答"),
        ("<div hidden><p>a</p></div><p style='color:red; VISIBILITY : hidden'>b<b>c</b></p>", ""),
        ('<p class="sp hidden-xs">a</p><p title="the hidden fees">b</p>', "a\nb"),
        ("<del>300</del>500円", "500円"),
        ('<span style="text-decoration: line-through">3' * 2 + "</span></span>500円", "500円"),
        ("<ruby>粗大<rp>(</rp><rt>そだい</rt><rp>)</rp></ruby>ごみ", "粗大ごみ"),
        ('<p title="a>b">c &lt; d</p><template>e</template>', "c < d"),
        ("<p>a</p>" + "<input hidden>" * 8000, "a"),
    ],
    ids=range(8),
)
def test_an_answers_text_is_what_a_browser_shows(markup, text):
    assert plain_text(markup) == text


def test_the_page_keeps_what_a_browser_shows_and_relative_links():
    kept = '<del>300</del><ruby>粗大<rt>そだい</rt></ruby><ol start="3"><li>a</li></ol>'
    assert safe_html(f"{kept}<div hidden><div>a</div><div>b</div></div>") == kept
    shown = safe_html('<img src="/map.png" alt="地図"><a href="form.pdf">申込書</a>')
    assert re.findall('href="(.*?)"', shown) == ["/map.png", "form.pdf"]
    assert plain_text(shown) == "[地図]申込書"


@pytest.mark.parametrize(
    "markup", ["<div>" * 190_000 + "</div>", "<b>" * 600 + "</b>"], ids=str.__len__
)
def test_html_past_the_limit_is_refused(read, markup):
    with pytest.raises(InputError, match=r"faq.tsv:2: best_answer .* over the limit"):
        read(["質問", "回答"], ["傘", markup])
    assert "<" not in safe_html(markup)


@pytest.mark.parametrize(
    "tags", ["保存, 温度", "保存、温度", "#保存 #温度", "<保存><温度>", "|保存|温度|"]
)
def test_tags_are_a_set_beside_the_levels_of_a_category(read, tags):
    questions = read(
        ["質問", "大分類", "小分類", "タグ"], ["黒", "酒", "麦", tags], ["白", "", "", tags]
    )
    assert questions["category"].tolist() == ["酒 > 麦 | 保存 | 温度", "保存 | 温度"]
