"""The pairs that runs rank highly and nobody has judged, with their text, to be filled in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ltr.data.formats.qrels import PAIR_KEY, pair_key
from ltr.data.formats.runs import Pairs, places_within
from ltr.data.layouts import PAIR
from ltr.errors import InputError
from ltr.offline.files import Runs, named_runs
from ltr.offline.frames import conform_qrels, ranked_run
from ltr.progress import log
from ltr.public import public

if TYPE_CHECKING:
    from ltr.index.reader import Index

_FIELDS = ["title", "body", "best_answer"]
# A spreadsheet's cell can hold 32,767 characters, but a judge would not read that many.
_LONGEST_TEXT = 2_000


@dataclass(frozen=True)
class Texts:
    queries: Mapping[str, str] = field(default_factory=dict)  # By query id.
    index: "Index | None" = None

    def questions(self, question_ids: Iterable[str], length: int) -> pd.DataFrame:
        """Title, body and best answer by id, each on one line of at most `length` characters.

        They are empty for a question that the index lacks.
        """
        ids = pd.Index(list(dict.fromkeys(question_ids)), dtype="str")
        if self.index is None or ids.empty:
            return pd.DataFrame("", ids, _FIELDS)
        docs = self.index.docs_of(ids)
        order = np.argsort(docs)[np.count_nonzero(docs < 0) :]  # Neighbours are stored together.
        found = self.index.questions(docs[order])[_FIELDS].set_axis(ids[order])
        return found.map(lambda text: _one_line(str(text), length)).reindex(ids).fillna("")

    def titles(self, question_ids: Iterable[str], length: int) -> "pd.Series[str]":
        """Each question's title by id, or its body if it has no title."""
        found = self.questions(question_ids, length)
        return found["title"].where(found["title"] != "", found["body"])


def _one_line(text: str, length: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"


@public
def pool(
    runs: Runs,
    qrels: Pairs | None = None,
    depth: int = 10,
    *,
    texts: Texts | None = None,
    keep_judged: bool = False,
) -> pd.DataFrame:
    """A table to judge: each pair in the top `depth` of any of the `runs` that `qrels` lacks.

    Within a query, the pairs that most runs list come first. No row says which run listed it, so
    that cannot sway the judge. With `keep_judged`, all of `qrels` follows with its grades. `texts`
    adds the text: `Texts(queries_by_id, workspace.current_index())`.
    """
    return table_to_judge(top_pairs(runs, depth), qrels, texts or Texts(), keep_judged)


def top_pairs(runs: Runs, depth: int) -> pd.DataFrame:
    if depth < 1:
        raise InputError(f"a pool of depth {depth} is empty; give a depth of 1 or more")
    tops = []
    for run, queries, _, order in (ranked_run(given) for _, given in named_runs(runs)):
        places = places_within(queries[order])
        tops.append(run[PAIR].take(order[places <= depth]).assign(rank=places[places <= depth]))
    pairs = pd.concat(tops).groupby(PAIR)["rank"].agg(["size", "sum"]).reset_index()
    return pairs.sort_values(["query_id", "size", "sum"], ascending=[True, False, True])[PAIR]


def table_to_judge(
    pairs: pd.DataFrame, qrels: Pairs | None, texts: Texts, keep_judged: bool
) -> pd.DataFrame:
    table = pairs.assign(grade=np.nan)
    if qrels is not None:
        qrels = conform_qrels(qrels)
        table = table[~pd.MultiIndex.from_frame(pairs).isin(qrels.set_index(PAIR).index)]
    log.info(
        f"{len(table):,} of the {len(pairs):,} pooled pairs are unjudged "
        f"(queries: {table['query_id'].nunique():,})."
    )
    if keep_judged and qrels is not None:
        table = pd.concat([table, qrels])
    table = table.reset_index(drop=True)
    queries = table["query_id"].map(lambda query: " ".join(texts.queries.get(query, "").split()))
    questions = texts.questions(table["question_id"], _LONGEST_TEXT)
    if lacking := table["query_id"][queries == ""].nunique():
        log.warning("Queries without their text: %d; name their file with --queries.", lacking)
    if lacking := (questions == "").all(axis=1).sum():
        log.warning("Questions without their text: %d; name their index with --workspace.", lacking)
    keys = [pair_key(*ids) for ids in table[PAIR].itertuples(index=False)]
    table = table.assign(query=queries).join(questions, on="question_id")
    return table.assign(**{PAIR_KEY: pd.array(keys, dtype="str")})
