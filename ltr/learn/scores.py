"""Another system's run as features of a model: `--scores NAME=RUN`."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from ltr.data.formats.runs import read_run
from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.features.group import Feature, FeatureGroup, State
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
        matrix = np.full((len(batch.docs), 3), np.nan, np.float32)
        for query, pairs in batch.spans():
            if self.name not in query.memo:
                raise InputError(
                    f"the model was trained with --scores {self.run}=RUN; give `ltr rank` that "
                    "option, with a run of these queries"
                )
            docs, scores = query.memo[self.name]
            if len(docs):
                places = pd.Index(docs).get_indexer(pd.Index(batch.docs[pairs]))
                scaled = (scores - scores.min()) / (np.ptp(scores) or 1)
                listed = np.column_stack([scores, scaled, 1 / np.log2(np.arange(len(docs)) + 2)])
                matrix[pairs] = np.vstack([listed, [scores.min(), 0, 0]])[places]
        return matrix


@cache
def scores_group(run: str) -> type[FeatureGroup]:
    if not run.replace("-", "_").isidentifier():
        raise InputError(f"{run!r} cannot name scores; use letters, digits, - and _, as in ce=RUN")
    return type("Scores", (_ScoresGroup,), {"name": f"scores_{run}", "run": run})


def read_scores(runs: Runs) -> dict[str, pd.DataFrame]:
    """Each run, best first. Where a run has no scores, its ranks stand in for them."""
    frames = {}
    for name, given in runs.items():
        scores_group(name)
        run = conform_run(given) if isinstance(given, pd.DataFrame) else read_run(given)
        if "score" not in run or run["score"].hasnans:
            run = run.assign(score=-np.log(run["rank"].clip(lower=1)))
        if not np.isfinite(run["score"].to_numpy(np.float32)).all():
            raise InputError(f"the run {name} has an infinite score; give finite numbers")
        frames[name] = run.sort_values("rank", kind="stable")
    return frames


def attach_scores(index: Index, queries: Sequence[Query], runs: Mapping[str, pd.DataFrame]) -> None:
    """Give each query its part of each run, where the runs' feature groups will find it."""
    for name, run in runs.items():
        run = run.assign(doc=index.docs_of(run["question_id"]))
        run = run[run["doc"] >= 0].drop_duplicates(["query_id", "doc"])
        rows = run.groupby("query_id").indices
        if lacking := [query.query_id for query in queries if query.query_id not in rows]:
            problem = (
                f"--scores {name} lists no indexed question for {len(lacking):,} of the "
                f"{len(queries):,} queries (for example {lacking[0]})"
            )
            if len(lacking) > _MOST_LACKING * len(queries):
                raise InputError(f"{problem}; give a run of these queries")
            log.warning("%s, so they are ranked without it.", problem)
        docs, scores = run["doc"].to_numpy(), run["score"].to_numpy(np.float64)
        for query in queries:
            own = rows.get(query.query_id, np.empty(0, int))
            query.memo[scores_group(name).name] = docs[own], scores[own]
