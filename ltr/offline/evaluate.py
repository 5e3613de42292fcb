"""Scores of a run, query by query."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.data.formats.runs import Pairs
from ltr.errors import InputError
from ltr.index.ragged import ranges, starts_of
from ltr.offline.frames import PairLookup, RankedRun, conform_qrels, ranked_run, repeated_pair
from ltr.offline.metrics import Floats, Gains, Ideal, Integers, Metric, parse_metric
from ltr.progress import log
from ltr.public import public

DEFAULT_METRICS = ("ndcg@10", "err@10", "q")
JUDGED_DEPTH = 10

Metrics = str | Sequence[str | Metric]


@public
def evaluate(
    run: Pairs,
    qrels: Pairs,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    gains: Gains = None,
    condensed: bool = False,
) -> pd.DataFrame:
    """Score a run: a row for each judged query, and a column for each metric.

    run: a frame of `query_id, question_id` with `rank` or `score`, a file, or
        `{query: {question: score}}`. A judged query that it lacks scores 0, and a query without
        judgments is left out. Both are counted in a warning.
    qrels: a frame of `query_id, question_id, grade`, a file, or `{query: {question: grade}}`.
    metrics: names such as `ndcg@10`, `q`, `map`, `mrr` and `recall@100`.
    gains: `linear`, `exponential`, or the gains of grades 1, 2, ... as a list.
    condensed: first remove the unjudged questions from each list.
    """
    judge = Judge(qrels, metrics, gains=gains, condensed=condensed)
    assessment = judge.assess(run)
    for note in assessment.notes() + judge.cautions():
        log.warning("%s", note)
    return assessment.scores


@dataclass(frozen=True)
class Assessment:
    """A run's scores by query, and how far the judgments cover the run."""

    scores: pd.DataFrame
    missing_queries: list[str]
    unjudged_queries: list[str]
    top_ten: pd.DataFrame  # `query_id, question_id, grade`, best first; NaN is unjudged.

    @property
    def judged_share(self) -> float:
        return float(self.top_ten["grade"].count() / max(len(self.top_ten), 1))

    def notes(self) -> list[str]:
        cases = {
            "judged {} missing from the run, scored 0": self.missing_queries,
            "{} of the run without judgments, left out": self.unjudged_queries,
        }
        notes = [
            f"{len(ids):,} {case.format('query' if len(ids) == 1 else 'queries')} "
            f"(for example {ids[0]})"
            for case, ids in cases.items()
            if ids
        ]
        if len(self.top_ten) and not self.judged_share:
            notes.append("no question in any top ten is judged; check that the ids are the same")
        return notes


class Judge:
    """Judgments prepared once, to score any number of runs."""

    def __init__(
        self,
        qrels: Pairs,
        metrics: Metrics = DEFAULT_METRICS,
        gains: Gains = None,
        condensed: bool = False,
    ) -> None:
        names = metrics.replace(",", " ").split() if isinstance(metrics, str) else metrics
        self.metrics = {str(name): parse_metric(str(name)) for name in names}
        if not self.metrics:
            raise InputError("no metric is named; give one or more, such as ndcg@10,q")
        self.condensed = condensed
        self.qrels = qrels = conform_qrels(qrels)
        queries, query_ids = pd.factorize(qrels["query_id"])
        self.query_ids = query_ids.rename("query_id")
        self._pairs = PairLookup(queries, qrels["question_id"])
        is_repeat = self._pairs.find(queries, qrels["question_id"]) != np.arange(len(qrels))
        if is_repeat.any():
            raise repeated_pair(qrels.iloc[is_repeat.argmax()], "the judgments")
        self._grades = np.append(qrels["grade"], np.nan)  # The last is that of the unjudged.
        by_query = np.argsort(queries, kind="stable")
        self.ideal = Ideal.of(self._grades[by_query], self.offsets(queries[by_query]), gains)

    @property
    def scoring(self) -> str:
        """The settings that a reader needs to reproduce the scores."""
        gains = self.ideal.gains
        if not isinstance(gains, str):
            gains = "linear" if gains is None else ",".join(f"{gain:g}" for gain in gains)
        return f"gains {gains}" + (", condensed lists" if self.condensed else "")

    def cautions(self) -> list[str]:
        if self.condensed and len(self.ideal.hits.gain) == len(self.qrels):
            return [
                "every judgment is of a relevant question, so condensed lists hold nothing else "
                "and their scores flatter every run"
            ]
        return []

    def assess(self, run: Pairs | RankedRun) -> Assessment:
        ranked = ranked_run(run)
        positions = self.query_ids.get_indexer(ranked.query_ids)
        grades = self.grades_of(ranked.frame, positions[ranked.queries])
        rows, sizes = ranked.lists(self.query_ids)
        offsets = starts_of(sizes)
        top = rows[ranges(offsets[:-1], np.minimum(sizes, JUDGED_DEPTH))]
        # `take` first copies a whole text column, so the column is cut down to the top rows before.
        is_top = np.zeros(len(grades), bool)
        is_top[top] = True
        top_ten = ranked.frame.loc[is_top, ["question_id"]].take(np.argsort(np.argsort(top)))
        return Assessment(
            pd.DataFrame(self.score(grades[rows], offsets), index=self.query_ids),
            self.query_ids[sizes == 0].tolist(),
            ranked.query_ids[positions < 0].tolist(),
            top_ten.assign(query_id=ranked.query_ids[ranked.queries[top]], grade=grades[top]),
        )

    def score(self, grades: Floats, offsets: Integers) -> dict[str, Floats]:
        """Each metric by query, from grades in ranked order with NaN for the unjudged."""
        if self.condensed:
            judged = np.flatnonzero(~np.isnan(grades))
            grades, offsets = grades[judged], np.searchsorted(judged, offsets)
        return {
            name: metric.score(grades, offsets, self.ideal) for name, metric in self.metrics.items()
        }

    def grades_of(self, pairs: pd.DataFrame, queries: Integers) -> Floats:
        """Each row's grade, or NaN. `queries` has each row's place in `query_ids`, or -1."""
        judgments = self._pairs.find(queries, pairs["question_id"])
        listings = np.bincount(judgments + 1, minlength=1)[1:]
        if listings.max(initial=0) > 1:  # A repeated question would earn its gain twice.
            raise repeated_pair(pairs.iloc[(judgments == listings.argmax()).argmax()], "the run")
        return self._grades[judgments]

    def offsets(self, sorted_queries: Integers) -> Integers:
        """Where each judged query's rows start, followed by where the last one's rows end."""
        return np.searchsorted(sorted_queries, np.arange(len(self.query_ids) + 1))
