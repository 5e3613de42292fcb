import csv
import io
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import ltr
from ltr.offline.pooling import pool

PAIR = ["query_id", "question_id"]
FRAGILE_IDS = [
    "007",
    "1e5",
    "1-2",
    "=1+1",
    "-x",
    "@a",
    "12345678901234567890",
    "'q",
    "a/b%2F",
    "年",
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pairs(frame):
    return set(frame[PAIR].itertuples(index=False, name=None))


def pooled_rows(cli):
    ltr.write_run(pd.DataFrame({"query_id": "01", "question_id": FRAGILE_IDS}), "run.tsv")
    return list(csv.reader(io.StringIO(cli("pool", "run.tsv").out), delimiter="\t"))


def save(rows, name, encoding="utf-8"):
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        return book.save(name)
    with Path(name).open("w", encoding=encoding, newline="") as file:
        return csv.writer(file, delimiter="," if name.endswith(".csv") else "\t").writerows(rows)


def test_the_pool_is_the_runs_tops_without_what_is_judged(random_task):
    runs, qrels = random_task(4, skills=(1, 0))
    tops = pairs(pd.concat(run[run["rank"] <= 3] for run in runs))
    table = pool([run.sample(frac=1, random_state=0) for run in runs], qrels, 3)
    assert pairs(table) == tops - pairs(qrels)
    assert table["grade"].isna().all()
    whole = pool(runs, qrels, 3, keep_judged=True)
    assert pairs(whole.dropna(subset="grade")) == pairs(qrels)
    assert len(whole) == len(table) + len(qrels)


@pytest.mark.parametrize(
    ("name", "encoding"), [("p.csv", "cp932"), ("p.txt", "utf-16"), ("p.xlsx", None)]
)
def test_a_partly_filled_table_keeps_its_ids_through_a_spreadsheet(cli, name, encoding):
    header, *rows = pooled_rows(cli)
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
    changed = {"007": 7, "1e5": "1.00E+05", "1-2": "1月2日", FRAGILE_IDS[6]: "1.23E+19"}
    for grade, row in enumerate(rows):
        row[:3] = 1, changed.get(row[1], row[1]), "" if row[1] == "年" else grade
    save([header, *reversed(rows), ["02", "added", 1]], name, encoding)
    qrels = ltr.read_qrels(name, encoding=encoding)
    expected = {("01", question): grade for grade, question in enumerate(FRAGILE_IDS[:-1])}
    assert qrels.set_index(PAIR)["grade"].to_dict() == expected | {("02", "added"): 1}


@pytest.mark.parametrize(
    ("grade", "key", "message"),
    [("good", "pair/01/007/", r"p.csv:2: grade"), ("1", "pair/01/00", r"p.csv:2: pair_key")],
)
def test_a_spoilt_row_is_named(cli, grade, key, message):
    header, row, *_ = pooled_rows(cli)
    save([header, [*row[:2], grade, *row[3:-1], key]], "p.csv")
    with pytest.raises(ltr.InputError, match=message):
        ltr.read_qrels("p.csv")


def test_a_table_with_grades_is_never_replaced(cli):
    header, *rows = pooled_rows(cli)
    assert [cli("pool", "run.tsv", "-o", "p.csv").code for _ in "12"] == [0, 0]
    rows[0][2] = "1?"
    save([header, *rows], "p.csv")
    assert cli("pool", "run.tsv", "-o", "p.csv").code == 2
    assert "1?" in Path("p.csv").read_text("utf-8")


def test_the_table_has_the_text_of_queries_and_questions(cli, trained):
    (question,) = trained.index().rows([5])
    ids = [question["question_id"], "deleted"]
    ltr.write_run(pd.DataFrame({"query_id": ["a", "a", "b"], "question_id": [*ids, "x"]}), "run")
    Path("queries.tsv").write_text("a\t=HYPERLINK(1)\n")
    finished = cli("pool", "run", "--queries", "queries.tsv", "--workspace", trained.path)
    table = pd.read_csv(io.StringIO(finished.out), sep="\t", dtype=str)
    assert table["question_id"].tolist() == ids
    assert table.loc[0, ["query", "title"]].tolist() == ["'=HYPERLINK(1)", question["title"]]
    assert "Questions without their text: 1" in finished.err
