"""What happens to the changes by hand when the index is rebuilt from the data files.

Those are the questions that were added or removed with `ltr index --add` and `--remove`.
A removal lasts until the question is added again by name. A question that was added or replaced
lasts until the text of the data's own row for its id is edited, added or deleted, or that row is
found to be unpublished.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np
import pandas as pd

from ltr.index.format.words import FIELDS
from ltr.index.keys import content_name, hash_strings
from ltr.index.writing.batches import QuestionBatch
from ltr.progress import log


def row_digests(questions: pd.DataFrame) -> dict[str, str]:
    """Counts, dates and the status change by themselves, so they are not part of a digest."""
    rows = zip(*(questions[name] for name in (*FIELDS, "category")), strict=True)
    texts = (["".join(normalize("NFKC", text).split()) for text in row] for row in rows)
    return dict(zip(questions["question_id"], map(content_name, texts), strict=True))


def some_ids(ids: Sequence[str]) -> str:
    return f"{len(ids):,} {'id' if len(ids) == 1 else 'ids'}, such as {ids[0]!r}"


@dataclass
class Edits:
    """Each id has the digest of the data's own row, or "" if the data had none."""

    removed: dict[str, str] = field(default_factory=dict)
    added: dict[str, str] = field(default_factory=dict)

    def applied_to(
        self,
        batches: Iterable[QuestionBatch],
        *,
        always_keep: bool,
        withheld: Callable[[], list[str]] = list,
    ) -> Iterator[QuestionBatch]:
        """Yield the data without the removed and replaced rows.

        Afterwards, `self` holds only the changes that still apply. With `always_keep`, an added
        question is kept even if the data's row for it has changed, unless that row is `withheld`.
        """
        changed, removed_keys = [*self.removed, *self.added], hash_strings(self.removed)
        now = dict.fromkeys(changed, "")
        for questions, listings in batches:
            digests = row_digests(questions[questions["question_id"].isin(changed)])
            now |= digests
            hidden = [
                key for key in digests if always_keep or self.added.get(key, now[key]) == now[key]
            ]
            is_removed = np.isin(listings["listed_keys"].to_numpy(), removed_keys)
            yield QuestionBatch(
                questions[~questions["question_id"].isin(hidden)] if hidden else questions,
                listings.filter(~is_removed) if is_removed.any() else listings,
            )

        lasting = {
            key: now[key] for key in self.added if always_keep or self.added[key] == now[key]
        }
        for key in withheld() if lasting else ():
            if lasting.get(key) == "":  # Otherwise the data has a published row with this id too.
                del lasting[key]
        if overtaken := [key for key in self.added if key not in lasting]:
            log.warning(
                "Changed in the data files since --add, so the files now decide: %s.",
                some_ids(overtaken),
            )
        self.removed, self.added = {key: now[key] for key in self.removed}, lasting
