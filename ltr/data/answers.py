"""The answer that stands for a thread, for questions that come without a `best_answer`."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data import values
from ltr.data.limits import MAX_POST_CHARACTERS
from ltr.data.tables import to_frame
from ltr.progress import log

_ANSWERS_WITHOUT_A_WINNER = 3


def with_best_answers(
    questions: Iterable[pd.DataFrame],
    answers: Iterable[Any],
    source: Path,
    to_text: Callable[[str], str] = str,
) -> Iterator[pd.DataFrame]:
    """Fill `best_answer` with the accepted answer, else the top-scored, else the first few.

    `answers` gives Arrow tables. Their bodies wait in a temporary file, not in memory.
    """
    with tempfile.TemporaryFile() as spool:
        chosen = _choose(_spooled(answers, spool))
        threads = pd.Index(chosen["question_id"].unique())
        threads = threads.astype(object)  # Keeps its hash table between look-ups.
        bounds = np.append(np.flatnonzero(~chosen["question_id"].duplicated()), len(chosen))
        spans = chosen[["start", "size"]].to_numpy()

        def best(thread: int) -> str:
            texts = []
            for start, size in spans[bounds[thread] : bounds[thread + 1]].tolist():
                spool.seek(start)
                texts.append(to_text(spool.read(size).decode()))
            return "\n\n".join(texts)[:MAX_POST_CHARACTERS]

        is_asked = np.zeros(len(threads), bool)
        for batch in questions:
            numbers = threads.get_indexer(pd.Index(batch["question_id"], dtype=object))
            is_asked[numbers[numbers >= 0]] = True
            wanted = (numbers >= 0) & (batch["best_answer"] == "").to_numpy()
            if wanted.any():
                batch.loc[wanted, "best_answer"] = [best(number) for number in numbers[wanted]]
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
    """The rows that stand for each thread, together and in order."""
    answers = answers.assign(thread=pd.factorize(answers["question_id"])[0])
    keys = {"thread": True, "accepted": False, "score": False, "created_at": True, "start": True}
    answers = answers.sort_values(list(keys), ascending=list(keys.values()))
    has_winner = (answers["accepted"] | answers["score"].notna()).groupby(answers["thread"])
    limit = np.where(has_winner.transform("any"), 1, _ANSWERS_WITHOUT_A_WINNER)
    return answers[answers.groupby("thread").cumcount() < limit]
