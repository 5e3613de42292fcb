"""Rewrite the simulated parts of the bundled sample: dates, counts, users, answers and clicks.

The text and the grades are inputs. Only the clicks depend on the grades, and each part has its
own random stream, so that editing a grade changes nothing but ``clicks.tsv``.
"""

import json
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SAMPLE = Path(__file__).resolve().parents[2] / "ltr" / "sample"
TEXT_FIELDS = ("question_id", "title", "body", "best_answer", "category")
SEED = 0
USERS = 80
START = pd.Timestamp("2014-01-01")
DAYS = 1060  # Leaves the last question time to be answered and closed within 2016.
IMPRESSIONS_PER_QUERY = 9
PAGE_SIZE = 10
CLICK_IF_SEEN = np.array([0.05, 0.45, 0.9])  # By grade; an unjudged question counts as 0.

Row = dict[str, Any]


def later(time: pd.Timestamp, hours: float) -> pd.Timestamp:
    return time + pd.Timedelta(seconds=int(hours * 3600))


def simulate_community(texts: list[Row]) -> tuple[list[Row], pd.DataFrame, pd.DataFrame]:
    """Return the questions with their metadata, the answers and the users."""
    rng = np.random.default_rng([SEED, 0])
    ids = [f"u{i:03}" for i in range(1, USERS + 1)]
    skill = rng.normal(size=USERS)
    activity = rng.lognormal(size=USERS)
    reputation = np.ones(USERS, dtype=int)
    questions: list[Row] = []
    answers: list[Row] = []
    for text in texts:
        asker = rng.integers(USERS)
        difficulty = 0.5 * skill[asker] + rng.normal(scale=0.8)
        # Hard questions get fewer answers, from more skilled users.
        count = 1 + int(rng.binomial(4, 1 / (1 + np.exp(0.5 * difficulty))))
        weight = activity / (1 + np.exp(difficulty - skill))
        weight[asker] = 0
        authors = rng.choice(USERS, count, replace=False, p=weight / weight.sum())
        quality = skill[authors] + rng.normal(scale=0.8, size=count)
        solved = rng.random() < 0.97
        created = later(START, rng.uniform(0, 24 * DAYS))
        delays = np.sort(np.minimum(0.05 + rng.exponential(12, count), 24 * 7))
        for author, value, delay in zip(authors, quality, delays, strict=True):
            accepted = int(solved and value == quality.max())
            score = int(rng.poisson(6 / (1 + np.exp(1 + difficulty - value))))
            reputation[author] += 10 * score + 15 * accepted
            answers.append(
                {
                    "answer_id": f"a{len(answers) + 1:04}",
                    "question_id": text["question_id"],
                    "user_id": ids[author],
                    "created_at": later(created, delay).isoformat(),
                    "accepted": accepted,
                    "score": score,
                }
            )
        questions.append(
            {field: text[field] for field in TEXT_FIELDS}
            | {
                "status": "解決済み" if solved else "投票受付中",
                "created_at": created.isoformat(),
                "updated_at": later(created, delays[-1] + rng.uniform(1, 24 * 7)).isoformat(),
                "answer_count": count,
                "view_count": 10 * count + int(rng.lognormal(6, 1.2)),
                "asker_id": ids[asker],
            }
        )
    users = pd.DataFrame({"user_id": ids, "reputation": reputation})
    return questions, pd.DataFrame(answers), users


def bigrams(text: str) -> set[str]:
    words = unicodedata.normalize("NFKC", text).lower().split()
    return {word[i : i + 2] for word in words for i in range(len(word) - 1)}


def simulate_clicks(
    questions: list[Row], queries: list[list[str]], grades: dict[tuple[str, str], int]
) -> pd.DataFrame:
    """Rank by noisy bigram overlap; a result is seen with probability 1 / rank."""
    rng = np.random.default_rng([SEED, 1])
    documents = [bigrams(f"{q['title']} {q['body']}") for q in questions]
    rows = []
    for impression, (query_id, text) in enumerate(queries * IMPRESSIONS_PER_QUERY, 1):
        wanted = bigrams(text)
        overlap = np.array([len(wanted & document) for document in documents])
        noisy = overlap / max(overlap.max(), 1) + rng.normal(scale=0.15, size=len(documents))
        for rank, index in enumerate(np.argsort(-noisy)[:PAGE_SIZE], 1):
            question_id = questions[index]["question_id"]
            clicked = rng.random() < CLICK_IF_SEEN[grades.get((query_id, question_id), 0)] / rank
            rows.append((impression, query_id, question_id, rank, int(clicked)))
    columns = ["impression_id", "query_id", "question_id", "rank", "clicked"]
    return pd.DataFrame(rows, columns=columns)


def read_lines(name: str) -> list[str]:
    return (SAMPLE / name).read_text(encoding="utf-8").splitlines()


def main() -> None:
    texts = [json.loads(line) for line in read_lines("questions.jsonl")]
    queries = [line.split("\t") for line in read_lines("queries.tsv")]
    qrels = [line.split("\t") for line in read_lines("qrels.tsv")]
    grades = {(query, question): int(grade) for query, question, grade in qrels}

    questions, answers, users = simulate_community(texts)
    clicks = simulate_clicks(questions, queries, grades)

    jsonl = "".join(json.dumps(question, ensure_ascii=False) + "\n" for question in questions)
    (SAMPLE / "questions.jsonl").write_text(jsonl, encoding="utf-8", newline="\n")
    answers.to_csv(SAMPLE / "answers.csv", index=False, lineterminator="\n")
    users.to_csv(SAMPLE / "users.csv", index=False, lineterminator="\n")
    clicks.to_csv(SAMPLE / "clicks.tsv", sep="\t", index=False, lineterminator="\n")


if __name__ == "__main__":
    main()
