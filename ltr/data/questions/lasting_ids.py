"""Ids for a table that has none. A question keeps its id, and so its clicks, when it is edited."""

import hashlib
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any
from unicodedata import normalize

import pandas as pd

DERIVED_ID = "q[0-9a-f]{16}"
_CONTENT = ("title", "body", "best_answer", "category")
# What may stay the same through an edit, surest first.
_FINGERPRINTS = {
    "content": _CONTENT,
    "both": ("title", "body", "best_answer"),
    "question": ("title", "body"),
    "answer": ("best_answer",),
}
# An answer that is empty, or only says whom to ask, identifies no question.
STOCK_ANSWER = r"(?is)(?:.{0,30}(?:問い?合わ?せ|ご連絡|ご相談|ご覧|ご確認|contact).{0,20})?"
_LEAST_LIKENESS = 0.75
_MOST_COMPARISONS = 40_000


def derived_ids(table: Any, columns: Sequence[str] = _CONTENT) -> list[str]:
    """A hash of each row's text, in which the kind and number of blanks do not count."""
    rows = zip(*(table[name].to_numpy() for name in columns), strict=True)
    texts = (" ".join(normalize("NFC", "\0".join(row)).split()).encode() for row in rows)
    return ["q" + hashlib.blake2b(text, digest_size=8).hexdigest() for text in texts]


def fingerprints(questions: pd.DataFrame) -> pd.DataFrame:
    """`question_id` and hashes of the text's parts: enough to know a question again."""
    hashes = {name: derived_ids(questions, columns) for name, columns in _FINGERPRINTS.items()}
    table = pd.DataFrame(
        {"question_id": questions["question_id"].to_numpy(), **hashes}, dtype="str"
    )
    is_stock = questions["best_answer"].str.fullmatch(STOCK_ANSWER).to_numpy()
    return table.assign(answer=table["answer"].mask(is_stock))


def with_earlier_ids(
    batches: Iterable[pd.DataFrame], earlier: pd.DataFrame, *, is_whole: bool
) -> list[pd.DataFrame]:
    """Give each row the id of the `earlier` question that it is an edit of.

    `earlier` has fingerprints and, where it is still known, the text. A new wording can be told
    from a new question only if the batches are the whole table, from which the old one is gone.
    """
    batches = list(batches)
    if not batches:
        return batches
    rows = pd.concat(batches, ignore_index=True)
    now, ids = fingerprints(rows), pd.Series(pd.NA, rows.index, dtype="str")
    for part in list(_FINGERPRINTS)[: None if is_whole else -1]:
        old = earlier[~earlier["question_id"].isin(ids)].dropna(subset=part)
        old, new = (side.drop_duplicates(part, keep=False) for side in (old, now[ids.isna()]))
        ids = ids.fillna(new[part].map(old.set_index(part)["question_id"]).astype("str"))
    if is_whole:
        ids = ids.fillna(_most_alike(rows[ids.isna()], earlier[~earlier["question_id"].isin(ids)]))
    # A row may have gone back to a text whose id an edited question still carries.
    own = rows["question_id"]
    while (is_taken := own.isin(earlier["question_id"]) & ids.isna()).any():
        own = own.mask(is_taken, pd.Series(derived_ids({"id": own}, ["id"]), dtype="str"))
    settled = iter(ids.fillna(own))
    return [
        batch.assign(question_id=pd.array([next(settled) for _ in range(len(batch))], "str"))
        for batch in batches
    ]


def _most_alike(new: pd.DataFrame, old: pd.DataFrame) -> "pd.Series[str]":
    """For rows whose question and answer were both edited, the id of a nearly equal old one."""

    def texts(rows: pd.DataFrame) -> "pd.Series[str]":
        return (rows["title"] + rows["body"]).str[:200] + rows["best_answer"].str[:200]

    pairs = []
    if len(new) * len(old) <= _MOST_COMPARISONS:
        olds = texts(old.set_index("question_id")).dropna()
        for row, text in texts(new).items():
            matcher = SequenceMatcher(b=text, autojunk=False)
            for question_id, old_text in olds.items():
                matcher.set_seq1(old_text)
                if matcher.quick_ratio() >= _LEAST_LIKENESS:
                    pairs.append((matcher.ratio(), row, question_id))
    chosen: dict[Any, Any] = {}
    for likeness, row, question_id in sorted(pairs, reverse=True):
        if likeness >= _LEAST_LIKENESS and row not in chosen and question_id not in chosen.values():
            chosen[row] = question_id
    return pd.Series(chosen, dtype="str")
