"""Small random collections, and ways to compare indexes."""

import json

import numpy as np
import pandas as pd

from ltr.data.folder import open_folder
from ltr.index.build import build_index
from ltr.text.analyser import AnalyserSettings

ENGLISH = AnalyserSettings("en")


def random_questions(count, seed=0, words=300):
    """Zipf's law over made-up words, with empty fields, equal texts and ids out of order."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, words + 1)

    def text(longest):
        chosen = random.choice(words, random.integers(longest + 1), p=shares / shares.sum())
        return " ".join(f"w{word}" for word in chosen)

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
