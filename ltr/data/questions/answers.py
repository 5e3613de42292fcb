"""The answer that stands for a thread, for questions that come without a `best_answer`."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import ANSWERS, IGNORE, PUBLISHED
from ltr.data.questions.publication import Publication, marking_columns
from ltr.data.tables import values
from ltr.data.tables.limits import MAX_POST_CHARACTERS
from ltr.data.tables.reader import complete, read_cells, to_frame
from ltr.progress import log

_ANSWERS_WITHOUT_A_WINNER = 3


def published_answers(
    path: Path, columns: Mapping[str, str], encoding: str | None, coming_changes: set[str]
) -> Iterator[Any]:
    """Arrow tables of the answers, without those that are marked as unpublished.

    `coming_changes` gets the times at which an answer's period of publication starts or ends.
    """
    layout = replace(ANSWERS, extras=(IGNORE, PUBLISHED)).with_names(columns)
    read = partial(read_cells, path, layout, encoding)
    publication, left_out = Publication(layout, cache(lambda: marking_columns(read(), layout))), 0
    for cells in read():
        cells, is_withheld = publication.withheld(cells)
        if is_withheld.any():
            cells, left_out = cells.where(~is_withheld), left_out + int(is_withheld.sum())
        yield complete(cells.parsed(layout), layout)
    coming_changes.update(publication.coming_changes)
    if left_out:
        log.info("%s: left out %s answer(s) as not published", path, f"{left_out:,}")


def with_best_answers(
    questions: Iterable[pd.DataFrame],
    answers: Iterable[Any],
    source: Path,
    to_text: Callable[[str], str] = str,
) -> Iterator[pd.DataFrame]:
    """Fill `best_answer` with the accepted answer, else the top-scored, else the first few.

    The remaining answers go into `other_answers`, best first, as a JSON list.
    `answers` gives Arrow tables. Their bodies wait in a temporary file, not in memory.
    """
    with tempfile.TemporaryFile() as spool:
        chosen = _choose(_spooled(answers, spool))
        threads = pd.Index(chosen["question_id"].unique())
        threads = threads.astype(object)  # Keeps its hash table between look-ups.
        bounds = np.append(np.flatnonzero(~chosen["question_id"].duplicated()), len(chosen))
        spans = chosen[["start", "size"]].to_numpy()

        is_chosen = chosen["is_chosen"].to_numpy()

        def best_and_others(thread: int, best: str) -> tuple[str, str]:
            rows, texts = slice(bounds[thread], bounds[thread + 1]), []
            for start, size in spans[rows].tolist():
                spool.seek(start)
                texts.append(to_text(spool.read(size).decode()))
            if not best:
                count = is_chosen[rows].sum()
                best, texts = "\n\n".join(texts[:count])[:MAX_POST_CHARACTERS], texts[count:]
            texts = [text for text in texts if text != best]
            fits = np.cumsum([len(text) for text in texts]) <= MAX_POST_CHARACTERS
            others = texts[: fits.sum()]
            return best, json.dumps(others, ensure_ascii=False) if others else ""

        is_asked = np.zeros(len(threads), bool)
        for batch in questions:
            numbers = threads.get_indexer(pd.Index(batch["question_id"], dtype=object))
            is_asked[numbers[numbers >= 0]] = True
            given = zip(numbers.tolist(), batch["best_answer"].tolist(), strict=True)
            filled = [best_and_others(n, best) if n >= 0 else (best, "") for n, best in given]
            batch[["best_answer", "other_answers"]] = pd.DataFrame(filled, batch.index, dtype="str")
            yield batch
    if len(orphans := threads[~is_asked]):
        log.warning(
            "%s: answers to %s unknown question(s), such as %r, are not searched",
            *(source, f"{len(orphans):,}", orphans[0]),
        )


def _spooled(answers: Iterable[Any], spool: IO[bytes]) -> pd.DataFrame:
    """The answers that have text, with its place in `spool` instead of the text."""
    tables = []
    for table in answers:
        bodies = table["body"].combine_chunks()
        sizes = pc.binary_length(bodies).to_numpy()
        starts = spool.tell() + np.cumsum(sizes) - sizes
        spool.write(values.content_of(bodies).data)
        facts = table.select(["question_id", "created_at", "accepted", "score"])
        facts = facts.append_column("start", pa.array(starts)).append_column(
            "size", pa.array(sizes)
        )
        tables.append(facts.filter(sizes > 0))
    return to_frame(pa.concat_tables(tables))


def _choose(answers: pd.DataFrame) -> pd.DataFrame:
    """Each thread's answers together, best first. `is_chosen` marks those that stand for it."""
    answers = answers.assign(thread=pd.factorize(answers["question_id"])[0])
    keys = {"thread": True, "accepted": False, "score": False, "created_at": True, "start": True}
    answers = answers.sort_values(list(keys), ascending=list(keys.values()))
    has_winner = (answers["accepted"] | answers["score"].notna()).groupby(answers["thread"])
    limit = np.where(has_winner.transform("any"), 1, _ANSWERS_WITHOUT_A_WINNER)
    return answers.assign(is_chosen=answers.groupby("thread").cumcount() < limit)


def answers_of(row: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A stored question's answers as plain JSON values, best first."""
    texts = [row["best_answer"], *json.loads(row.get("other_answers") or "[]")]
    unknown = dict.fromkeys(("answer_id", "user_id", "created_at", "score"))
    return [unknown | {"accepted": False, "body": text} for text in texts if text]
