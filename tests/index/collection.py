"""Small random collections, and ways to compare indexes."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.data.folder import open_folder
from ltr.data.questions.table import QuestionTable
from ltr.index.format.segment import Segment
from ltr.index.format.stored import decompressed
from ltr.index.scoring.search import top_k
from ltr.index.writing.build import build_index
from ltr.index.writing.update import update_index
from ltr.text.analyser import AnalyserSettings

ENGLISH = AnalyserSettings("en")


def word(number):
    """A made-up word that the analyser neither splits nor stems."""
    return "w" + str(number).translate(str.maketrans("0123456789", "bcdfghjkmn"))


def random_questions(count, seed=0, words=300):
    """Zipf's law over made-up words, with empty fields, equal texts and ids out of order."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, words + 1)

    def text(longest):
        chosen = random.choice(words, random.integers(longest + 1), p=shares / shares.sum())
        return " ".join(map(word, chosen))

    rows = [
        {"title": f"{text(5)} ?", "body": text(30), "best_answer": text(20)} for _ in range(count)
    ]
    rows[::10] = [rows[0]] * len(rows[::10])
    return [
        row
        | {
            "question_id": f"q{number}",
            "category": ["", "a > b", "a > bc", "a", "ab"][number % 5],
            "status": ["open", "solved"][number % 2],
            "created_at": f"2020-01-{number % 28 + 1:02}",
        }
        for row, number in zip(rows, random.permutation(count).tolist(), strict=True)
    ]


def write_questions(folder, rows):
    folder.mkdir(parents=True, exist_ok=True)
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (folder / "questions.jsonl").write_text(lines, encoding="utf-8")
    return open_folder(folder)


def build(folder, rows, settings=ENGLISH, **options):
    data = write_questions(folder / "data", rows)
    return build_index(data, folder / "index", settings, **options)


def in_batches(data, size):
    """Makes a small collection arrive in many batches, as a large one does."""
    whole = pd.concat(data.question_batches())
    data.question_batches = lambda: (whole[n : n + size] for n in range(0, len(whole), size))
    return data


def files_of(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def everything_on_disk(folder):
    """The bytes of every file, and of all that is compressed in them."""
    contents = [pa.input_stream(path).read() for path in folder.rglob("*") if path.is_file()]
    for segment in map(Segment.read, folder.rglob("*.arrow")):
        contents += [decompressed(segment["terms"]), decompressed(segment["facts"])]
        contents += segment.blocks.lines(range(segment.size))
    return b"\n".join(contents)


def rows_of(**titles):
    return [{"question_id": key, "title": title} for key, title in titles.items()]


def update(folder, add=(), remove=()):
    batches = list(QuestionTable(pd.DataFrame(add)).batches()) if add else []
    return update_index(folder / "index", add=batches, remove=remove)


def titles(index):
    return {row["question_id"]: row["title"] for row in index.rows(np.arange(index.size))}


def found(index, text, k=10, **options):
    words = index.analyser.analyse(text).words
    docs, _ = top_k(index, index.term_ids(words), np.ones(len(words)), k, **options)
    return index.question_ids(docs).tolist()


def assert_same_index(one, other):
    """Everything that a reader can ask for, whatever the order of the docs."""
    of_terms = ("term_keys", "term_counts", "df", "view_starts", "view_keys", "key_views")
    for name in (*of_terms, "term_table", "key_table", "term_bytes", "term_starts"):
        np.testing.assert_array_equal(one.arrays[name], other.arrays[name], name)
    assert (one.categories, one.statuses) == (other.categories, other.statuses)
    mine, theirs = np.argsort(one.id_order), np.argsort(other.id_order)
    of_docs = ("id_order", "question_keys", "lengths", "distinct", "created_at", "view_count")
    for name in (*of_docs, "category_codes", "status_codes"):
        np.testing.assert_array_equal(one.arrays[name][mine], other.arrays[name][theirs], name)
    assert one.rows(mine) == other.rows(theirs)
    assert one.docs_of(other.question_ids(theirs)).tolist() == mine.tolist()
    for read in ("words", "compound_words"):
        np.testing.assert_equal(getattr(one, read)(mine), getattr(other, read)(theirs))
    for scoring in ("bm25", "bm25f"):
        for terms in ([0], [1, 30], [2, 5, 9, 60]):
            (docs, scores), (other_docs, other_scores) = (
                top_k(i, terms, np.ones(len(terms)), 20, scoring=scoring) for i in (one, other)
            )
            assert one.question_ids(docs).equals(other.question_ids(other_docs))
            assert np.array_equal(scores, other_scores)


def write_listings(folder, listings):
    """OpenLiveQ's question data from (query, rank, id, title, snippet, body, answer)."""
    lines = [
        f"{query}\t{rank}\t{key}\t{title}\t{snippet}\t解決済み\t2016/11/13 03:35:34\t2\t50\t"
        f"暮らし > 年金\t{body}\t{answer}\n"
        for query, rank, key, title, snippet, body, answer in listings
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "OpenLiveQ-question-data.tsv").write_text("".join(lines), encoding="utf-8")
    return open_folder(folder)
