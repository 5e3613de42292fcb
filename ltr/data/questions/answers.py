"""A question's answers: the one that stands for its thread, the others, and who wrote them."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import ANSWERS, Layout
from ltr.data.questions.faq import simple_markup
from ltr.data.questions.publication import Publication
from ltr.data.tables import records, values
from ltr.data.tables.reader import Cells, record_cells, with_columns
from ltr.data.tables.source import MAX_POST_CHARACTERS
from ltr.errors import InputError
from ltr.progress import log

Answer = dict[str, Any]

# A stored column with each answer's facts as JSON. Its text is in one of the other two columns.
FACTS = "answer_facts"
THREAD_COLUMNS = ["best_answer", "other_answers", FACTS]
_FACT_NAMES = ["answer_id", "user_id", "created_at", "accepted", "score"]
_ANSWERS_WITHOUT_A_WINNER = 3


def answers_of(row: Mapping[str, Any]) -> list[Answer]:
    """A stored question's answers as plain JSON values, best first.

    Each has `answer_id`, `user_id`, `created_at`, `accepted`, `score` and `body`. What is unknown
    is None, as it is for a `best_answer` that came without a list of answers.
    """
    best, others = row["best_answer"], json.loads(row.get("other_answers") or "[]")
    facts = json.loads(row.get(FACTS) or "[]") or [{"other": n} for n in range(len(others))]
    if best and not any("best" in each for each in facts):
        facts.insert(0, {"best": [0, len(best)]})

    def body(each: Answer) -> Any:
        return others[each["other"]] if "other" in each else best[slice(*each.get("best", [0]))]

    return [{name: each.get(name) for name in _FACT_NAMES} | {"body": body(each)} for each in facts]


def thread_cells(best: str, answers: list[Answer]) -> tuple[str, str, str]:
    """The `THREAD_COLUMNS` of one question.

    An empty `best` becomes the accepted answer, else the top-scored, else the first few.
    """
    answers = sorted(answers, key=_best_first)
    written = [answer for answer in answers if answer["body"]]
    chosen = [best] if best else [answer["body"] for answer in written[:_ANSWERS_WITHOUT_A_WINNER]]
    if any(answer["accepted"] or answer["score"] is not None for answer in written):
        chosen = chosen[:1]
    best = "\n\n".join(chosen)[:MAX_POST_CHARACTERS]
    others = [answer["body"] for answer in written if answer["body"] not in chosen]
    others = others[: sum(end <= MAX_POST_CHARACTERS for end in accumulate(map(len, others)))]
    places: dict[str, Answer] = {text: {"other": n} for n, text in enumerate(others)}
    places |= {t: {"best": [best.find(t), best.find(t) + len(t)]} for t in chosen if t in best}
    facts = [
        {name: answer[name] for name in _FACT_NAMES if answer[name] not in ("", None)}
        | places.get(answer["body"], {})
        for answer in answers
    ]
    listed = json.dumps(others, ensure_ascii=False) if others else ""
    return best, listed, json.dumps(facts, ensure_ascii=False, separators=(",", ":"))


def _best_first(answer: Answer) -> tuple[bool, float, str]:
    score = -np.inf if answer["score"] is None else float(answer["score"])
    return not answer["accepted"], -score, answer["created_at"] or "9999"


def published_answers(batches: Iterable[Cells], publication: Publication) -> Iterator[Any]:
    """Arrow tables of the answers, without those that are withheld."""
    publication.check()
    left_out = 0
    for cells in batches:
        if (is_withheld := publication.withheld(cells)).any():
            cells, left_out = cells.where(~is_withheld), left_out + int(is_withheld.sum())
        if "body" in cells.columns:
            cells.parse("body", cells.columns["body"], simple_markup)
        yield cells.parsed(ANSWERS)
    if left_out:
        log.info("%s: left out %s answer(s) as not published", cells.source, f"{left_out:,}")


def nested_threads(
    cells: Cells, layout: Layout, memory: Mapping[str, Any]
) -> tuple[dict[int, list[Answer]], dict[str, int]]:
    """The published answers of each row that lists its own, and when their periods change."""
    threads: dict[int, list[Answer]] = {}
    listed: list[Answer] = []
    for row, text in enumerate(cells.columns["answers"].to_pylist()):
        try:
            listed += [answer | {"question_id": row} for answer in json.loads(text or "[]")]
        except (ValueError, TypeError, RecursionError) as error:
            where = f"{cells.source}:{cells.lines[row]}"
            raise InputError(
                f'{where}: answers must be a list such as [{{"body": "…"}}]'
            ) from error
        if text:
            threads[row] = []
    lines = cells.lines[[answer["question_id"] for answer in listed]]
    source = f"the answers in {cells.source}"
    batches = [record_cells(source, records.table_of(listed), layout, lines)] if listed else []
    publication = Publication(batches, layout, memory, is_partial=True)
    for table in published_answers(batches, publication):
        for answer in _plain_rows(table):
            threads[int(answer["question_id"])].append(answer)
    return threads, publication.coming_changes


def with_best_answers(
    questions: Iterable[pd.DataFrame],
    answers: Iterable[Any],
    source: Path,
    to_text: Callable[[str], str],
) -> Iterator[pd.DataFrame]:
    """The questions with their `THREAD_COLUMNS`.

    `answers` gives Arrow tables. Their bodies wait in a temporary file, not in memory.
    """
    with tempfile.TemporaryFile() as spool:
        facts = pa.concat_tables([_spooled(table, spool) for table in answers])
        facts = facts.combine_chunks()
        unused = facts.select(["question_id"]).to_pandas().groupby("question_id").indices
        for batch in questions:
            rows = [row for key in batch["question_id"].tolist() for row in unused.pop(key, ())]
            threads: dict[str, list[Answer]] = {}
            for answer in _plain_rows(facts.take(np.array(rows, np.int64))):
                spool.seek(answer["start"])
                answer["body"] = to_text(spool.read(answer["size"]).decode())
                threads.setdefault(answer["question_id"], []).append(answer)
            filled = [
                thread_cells(best, threads[key]) if key in threads else (best, "", "")
                for key, best in batch[["question_id", "best_answer"]].to_numpy().tolist()
            ]
            batch[THREAD_COLUMNS] = pd.DataFrame(filled, batch.index, dtype="str")
            yield batch
    if unused:
        log.warning(
            "%s: answers to %s unknown question(s), such as %r, are not searched",
            *(source, f"{len(unused):,}", min(unused)),
        )


def _spooled(answers: Any, spool: IO[bytes]) -> Any:
    """The answers, with the place of each text in `spool` instead of the text."""
    bodies = answers["body"].combine_chunks()
    sizes = pc.binary_length(bodies).to_numpy()
    starts = spool.tell() + np.cumsum(sizes) - sizes
    spool.write(values.content_of(bodies).data)
    return with_columns(answers.drop_columns("body"), start=starts, size=sizes)


def _plain_rows(answers: Any) -> list[Answer]:
    """Rows whose values JSON can hold."""
    seconds = answers["created_at"].cast(pa.timestamp("s"), safe=False).cast(values.TEXT)
    rows = with_columns(answers, created_at=pc.replace_substring(seconds, " ", "T")).to_pylist()
    for row in rows:
        score = row["score"]
        row["score"] = None if score != score else int(score) if score.is_integer() else score
    return list(rows)
