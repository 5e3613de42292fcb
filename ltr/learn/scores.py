"""Another system's run as features of a model: `--scores NAME=RUN`."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ltr.data.formats.runs import read_run
from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matrix import FeatureSet
from ltr.index.reader import Index
from ltr.offline.frames import conform_run
from ltr.progress import log
from ltr.query.query import Query
from ltr.storage import Array

Runs = Mapping[str, pd.DataFrame | Path | str]

# A real run lacks the few queries for which its system found nothing.
_MOST_LACKING = 0.05


class _ScoresGroup(FeatureGroup):
    """A candidate that the run does not list counts as below all that it lists."""

    run: ClassVar[str]

    def __init__(self, index: Index, given: pd.DataFrame | Path | str | None = None) -> None:
        super().__init__(index)
        self._lists = None if given is None else _lists_of(index, self.run, given)

    @classmethod
    def features(cls) -> list[Feature]:
        meanings = {
            "": "its score",
            "_scaled": "its score, from 0 for the query's lowest to 1 for its highest",
            "_discount": "1 / log2(its rank + 1)",
        }
        return [
            Feature(cls.name + suffix, f"the run {cls.run}: {meaning}", direction=1)
            for suffix, meaning in meanings.items()
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        if self._lists is None:
            raise InputError(
                f"the model was trained with --scores {self.run}=RUN; give `ltr rank` that "
                "option, with a run of these queries"
            )
        matrix = np.full((len(batch.docs), 3), np.nan, np.float32)
        for query, pairs in batch.spans():
            if query.query_id in self._lists:
                docs, scores = self._lists[query.query_id]
                places = pd.Index(docs).get_indexer(pd.Index(batch.docs[pairs]))
                scaled = (scores - scores.min()) / (np.ptp(scores) or 1)
                listed = np.column_stack([scores, scaled, 1 / np.log2(np.arange(len(docs)) + 2)])
                matrix[pairs] = np.vstack([listed, [scores.min(), 0, 0]])[places]
        return matrix

    def check(self, queries: Sequence[Query]) -> None:
        lists = self._lists
        lacking = [q.query_id for q in queries if lists is not None and q.query_id not in lists]
        if lacking:
            problem = (
                f"--scores {self.run} lists no indexed question for {len(lacking):,} of the "
                f"{len(queries):,} queries (for example {lacking[0]})"
            )
            if len(lacking) > _MOST_LACKING * len(queries):
                raise InputError(f"{problem}; give a run of these queries")
            log.warning("%s, so they are ranked without it.", problem)


@cache
def scores_group(run: str) -> type[_ScoresGroup]:
    if not run.replace("-", "_").isidentifier():
        raise InputError(f"{run!r} cannot name scores; use letters, digits, - and _, as in ce=RUN")
    return type("Scores", (_ScoresGroup,), {"name": f"scores_{run}", "run": run})


def check_scores(features: FeatureSet, queries: Sequence[Query]) -> None:
    """Refuse a run that is of other queries."""
    for group in features.groups:
        if isinstance(group, _ScoresGroup):
            group.check(queries)


def _lists_of(
    index: Index, name: str, given: pd.DataFrame | Path | str
) -> dict[Any, tuple[Array, Array]]:
    """Each query's docs and scores, best first. Ranks stand in for missing scores."""
    run = conform_run(given) if isinstance(given, pd.DataFrame) else read_run(given)
    if "score" not in run or run["score"].hasnans:
        run = run.assign(score=-np.log(run["rank"].clip(lower=1)))
    if not np.isfinite(run["score"].to_numpy(np.float32)).all():
        raise InputError(f"the run {name} has an infinite score; give finite numbers")
    run = run.assign(doc=index.docs_of(run["question_id"])).sort_values("rank", kind="stable")
    run = run[run["doc"] >= 0].drop_duplicates(["query_id", "doc"])
    docs, scores = run["doc"].to_numpy(), run["score"].to_numpy(np.float64)
    rows = run.groupby("query_id").indices
    return {query_id: (docs[own], scores[own]) for query_id, own in rows.items()}
