import gzip
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from ltr.data.folder import open_folder
from ltr.data.questions.table import QuestionTable, read_question_ids
from ltr.data.tables.reader import read_table
from ltr.data.tables.source import MAX_POST_CHARACTERS, MAX_ROW_BYTES
from ltr.errors import InputError

CLEAN = "question_id\ttitle\tview_count\tbest_answer\n007\t年金とは\t1234\t答え\nq2\tごみ\t5\t\n"


def read(path, **options):
    return open_folder(path, **options).questions()


def is_clean(frame):
    rows = frame[["question_id", "title", "view_count", "best_answer"]].to_numpy().tolist()
    return rows == [["007", "年金とは", 1234, "答え"], ["q2", "ごみ", 5, ""]]


@pytest.mark.parametrize("suffix", ["tsv", "csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("zipped", [False, True])
def test_every_format_gives_the_frame_that_was_saved(tmp_path, write, suffix, zipped):
    saved = pd.DataFrame(
        {
            "question_id": ["007", "1e5"],
            "title": ['"年金", とは', "null"],
            "body": ["一行目\n二行目\u2028三行目", ""],
            "created_at": pd.to_datetime(["2016-06-10 09:30", None]).as_unit("ns"),
            "view_count": [1234, None],
        }
    )
    path = tmp_path / f"questions.{suffix}"
    {
        "tsv": lambda: saved.to_csv(path, sep="\t", index=False),
        "csv": lambda: saved.to_csv(path, index=False),
        "jsonl": lambda: saved.to_json(path, orient="records", lines=True, date_format="iso"),
        "parquet": lambda: saved.to_parquet(path),
        "xlsx": lambda: saved.to_excel(path, index=False),
    }[suffix]()
    if zipped:
        write(path.name + ".gz", gzip.compress(path.read_bytes()))
        path.unlink()
    questions = read(tmp_path)
    pd.testing.assert_frame_equal(questions[saved.columns], saved)
    pd.testing.assert_frame_equal(questions, pd.concat(QuestionTable(saved).batches()))
    assert questions["category"].tolist() == ["", ""]
    assert questions[["updated_at", "answer_count"]].isna().all(axis=None)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\n\n  \n\t\t\t\n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace("\t", ";"),
        CLEAN.replace("\t", ", "),
        '"' + CLEAN.replace("\t", '"\t"').replace("\n", '"\n"')[:-1],
        "よくある質問\n出力日\t2024/1/1\n\n" + CLEAN,
        CLEAN + "合計\t\t1239\t\n",
        CLEAN.replace("q2", "\ufeff" + CLEAN.partition("\n")[0] + "\nq2"),
        CLEAN.replace("question_id\ttitle\tview_count\tbest_answer", "ＩＤ\t質問\t閲覧数\t回答"),
        CLEAN.replace("question_id", "Question ID").replace("1234", "1,234"),
    ],
)
def test_a_table_as_people_save_it(write, text):
    assert is_clean(read(write("questions.tsv", text)))


def test_a_macintosh_csv_may_have_line_feeds_inside_cells(write, monkeypatch):
    monkeypatch.setattr(
        "ltr.data.tables.source.BLOCK_BYTES", 42
    )  # The first block ends inside the cell.
    questions = read(
        write("q.csv", 'id,title,answer\r1,傘,"あります。\n受付へ。"\r2,杖,ありません')
    )
    assert questions["best_answer"].tolist() == ["あります。\n受付へ。", "ありません"]


def test_odd_separators_inside_a_post_do_not_end_the_row(write):
    title = "a\u2028b\x0bc\x85d\re\0f"
    assert read(write("q.tsv", f"id\ttitle\n1\t{title}\n"))["title"].tolist() == [title]


@pytest.mark.parametrize("encoding", ["cp932", "utf-16", "utf-16-le", "euc-jp"])
def test_another_encoding_must_be_named(write, encoding):
    path = write("questions.tsv", CLEAN, encoding)
    with pytest.raises(InputError, match=r"questions.tsv:\d: .*--encoding"):
        read(path)
    assert is_clean(read(path, encoding=encoding))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.tsv", "a\tb\n1\t2\n", r"q.tsv:1: no column title or body .*--columns"),
        ("q.tsv", "a\tb\n1\t質問\n2\t雑談\n", "no column title"),
        ("q.csv", "id,title,title\n1,a,b\n", "two columns are named 'title'"),
        ("q.csv", "id,title\n1,a, b\n", r"q.csv:2: found 3 column"),
        ("q.csv", "id,title,body\n1,broken\nin two,x\n", r"q.csv:2: found 2 column"),
        ("q.csv", 'id,title,views\n1,"a\nb",1\n\n2,c,many\n', r"q.csv:5: view_count 'many'"),
        ("q.jsonl", '{"title": "a"}\n\n{"title": \n', r"q.jsonl:3: .*JSON"),
        ("q.jsonl", '{"id": 1, "title": "a"}\n{"title": "b"}', r"q.jsonl:2: question_id '' is"),
        ("q.tsv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip"),
        ("q.xlsx", CLEAN, "workbook"),
        ("q.parquet", CLEAN, "Parquet"),
    ],
)
def test_a_fault_is_named_with_its_place(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content))


@pytest.mark.parametrize("size", [MAX_POST_CHARACTERS + 1, 2 * MAX_ROW_BYTES])
def test_a_post_past_the_limit_is_refused(write, size):
    with pytest.raises(InputError, match=r"q.tsv:2: .*over the limit"):
        read(write("q.tsv", "id\tbody\n1\t" + "a" * size))


def test_columns_can_be_mapped_and_unused_ones_are_named(write, caplog):
    caplog.set_level("INFO")
    path = write("export.csv", "鍵,お悩み,対応,title,備考\nk,a,b,c,d\n")
    questions = read(path, columns={"鍵": "question_id", "お悩み": "title", "対応": "best_answer"})
    assert questions.loc[0, ["question_id", "title", "best_answer"]].tolist() == ["k", "a", "b"]
    assert "title, 備考" in caplog.text
    with pytest.raises(InputError, match="'tilte' is not a column"):
        read(path, columns={"お悩み": "tilte"})


def test_derived_ids_do_not_depend_on_other_rows_or_the_format(write):
    before = read(write("a.csv", "質問,回答\n料金は,無料\n料金は,有料\n"))
    after = read(write("b.tsv", "回答\t質問\n北口\t場所は\n有料\t料金は \n無料\t料金は\n"))
    assert after["question_id"].is_unique
    assert after["question_id"].tolist()[:0:-1] == before["question_id"].tolist()


def test_a_workbook_with_notes_a_title_and_typed_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["内容"])
    book.active.append(["この表について"])
    for number in (7, 8):
        sheet = book.create_sheet()
        for row in (["FAQ一覧"], [], [None, "No.", "質問", "更新日"]):
            sheet.append(row)
        sheet.append([None, float(number), "年金", datetime(2016, 6, number)])
    book.save(tmp_path / "faq.xlsx")
    with pytest.raises(InputError, match="the sheets Sheet1, Sheet2 all hold questions"):
        read(tmp_path)
    questions = read(tmp_path, sheets=["Sheet1", "Sheet2"])
    assert questions["question_id"].tolist() == ["7", "8"]
    assert questions["updated_at"].tolist() == [datetime(2016, 6, 7), datetime(2016, 6, 8)]


@pytest.mark.parametrize("cell", ["XFD3000", "Z1048576"])
def test_a_workbook_with_a_far_cell_is_refused_before_it_is_filled_in(tmp_path, cell):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active[cell] = "質問", "傘", " "
    book.save(tmp_path / "faq.xlsx")
    with pytest.raises(InputError, match=f"reaches to {cell}, which is over the limit"):
        read(tmp_path)


def test_a_formula_without_a_value_is_refused_only_in_a_used_column(tmp_path):
    book = openpyxl.Workbook()
    for row in (["質問", "回答", "字数"], ["傘", "受付", "=LEN(B2)"]):
        book.active.append(row)
    book.save(tmp_path / "faq.xlsx")
    assert read(tmp_path)["best_answer"].tolist() == ["受付"]
    for use in ("best_answer", "show"):
        with pytest.raises(InputError, match=r"faq.xlsx:2: .* a formula without a value"):
            read(tmp_path, columns={"字数": use})


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["カテゴリ", "質問"], ["税", "a"], [None, "b"], [None, "c"]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "faq.xlsx")
    assert read(tmp_path)["category"].tolist() == ["税", "税", ""]


def test_json_values_of_mixed_types(write):
    text = '{"id": 7.0, "title": "a\\ud83d", "tags": ["x", "y"]}\n{"id": "b", "title": 12}\n'
    rows = read(write("q.jsonl", text))[["question_id", "title", "category"]].to_numpy().tolist()
    assert rows == [["7", "a?", "x | y"], ["b", "12", ""]]


@pytest.mark.usefixtures("small_blocks")
def test_repeated_ids_are_found_across_batches(write, caplog):
    ids = [f"https://example.com/{'x' * (n % 9)}{n}" for n in range(40)]
    text = "id\ttitle\n" + "".join(f"{name}\tsame\n" for name in [*ids, ids[3], ids[3], ids[5]])
    folder = open_folder(write("q.tsv", text))
    batches = list(folder.question_batches())
    assert len(batches) > 5
    assert pd.concat(batches)["question_id"].tolist() == ids
    assert f"q.tsv:42: question_id '{ids[3]}' is also on line 5; 3 repeated" in caplog.text
    with pytest.raises(InputError, match=r"q.tsv:45: .* line 3, with other content \(1 "):
        read(write("q.tsv", f"{text}{ids[1]}\tother\n"))


@pytest.mark.parametrize("text", ["007\na,b\n007\n", "id\n007\na,b", "質問ID\tx\n007\t1\na,b\t2\n"])
def test_ids_to_remove(write, text):
    assert read_question_ids(write("ids.txt", text)) == ["007", "a,b"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.dat", "a  b\n 007 NA\n"), ("t.csv", "A title\n\na,b\n007,NA\n")],
)
def test_any_table_is_read_as_text(write, name, text):
    assert read_table(write(name, text)).to_dict("records") == [{"a": "007", "b": "NA"}]
