"""Which of several runs is best and how sure that is, as tables and in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ltr.data.formats.runs import Pairs
from ltr.errors import InputError
from ltr.offline.evaluate import DEFAULT_METRICS, JUDGED_DEPTH, Assessment, Judge, Metrics
from ltr.offline.files import Runs, named_runs
from ltr.offline.metrics import Gains
from ltr.offline.significance import TIE, Significance, by_mean, compare_pairs, mean_interval
from ltr.progress import log
from ltr.public import notebook_html, public

JUDGED_SHARE = f"judged@{JUDGED_DEPTH}"


@dataclass(frozen=True)
class Comparison:
    """Scored runs as tables, best first. docs/evaluation.md explains each column."""

    judge: Judge
    runs: Mapping[str, Assessment]
    baseline: str
    significance: Significance = Significance()  # noqa: RUF009

    @property
    def metrics(self) -> list[str]:
        return list(self.judge.metrics)

    @property
    def query_count(self) -> int:
        return len(self.judge.query_ids)

    @property
    def scores(self) -> dict[str, pd.DataFrame]:
        return {name: run.scores for name, run in self.runs.items()}

    @cached_property
    def per_query(self) -> pd.DataFrame:
        return pd.concat(self.scores, names=["run"]).reset_index()

    @cached_property
    def means(self) -> pd.DataFrame:
        """`run`, the metrics and `judged@10`, ordered by the first metric."""
        means = pd.DataFrame(
            {"run": name, **run.scores.mean(), JUDGED_SHARE: run.judged_share}
            for name, run in self.runs.items()
        )
        return means.sort_values(self.metrics[0], ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        scores, confidence = self.scores, 1 - self.significance.alpha
        rows = [
            (m, run, scores[run][m].mean(), *mean_interval(scores[run][m], confidence))
            for m in self.metrics
            for run in by_mean(scores, m)
        ]
        return pd.DataFrame(rows, columns=["metric", "run", "mean", "low", "high"])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """`metric, run, against`, then their difference and its tests; in both directions."""
        return compare_pairs(self.scores, self.metrics, self.significance)

    @property
    def coverage(self) -> pd.DataFrame:
        rows = [(n, len(r.missing_queries), len(r.unjudged_queries)) for n, r in self.runs.items()]
        return pd.DataFrame(rows, columns=["run", "missing_queries", "unjudged_queries"])

    @property
    def notes(self) -> list[str]:
        """A note that several runs share is given once, with their names."""
        named: dict[str, list[str]] = {}
        for name, run in self.runs.items():
            for note in run.notes():
                named.setdefault(note, []).append(name)
        return [f"{abridged(runs)}: {note}" for note, runs in named.items()] + self.judge.cautions()

    @property
    def verdicts(self) -> list[str]:
        return [verdict(self, metric) for metric in self.metrics]

    @property
    def against_baseline(self) -> pd.DataFrame:
        return self.pairs[self.pairs["against"] == self.baseline].reset_index(drop=True)

    def _repr_html_(self) -> str:
        tested = self.against_baseline[["run", "metric", "difference", "low", "high", "p_tukey"]]
        against = [f"Against the baseline, {self.baseline}:", tested] if len(tested) else []
        return notebook_html(self.means, *against, *self.verdicts)

    def __repr__(self) -> str:
        means = self.means.to_string(index=False, float_format="{:.4f}".format)
        return "\n".join([means, *self.verdicts])


@public
def compare(
    runs: Runs,
    qrels: Pairs,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    gains: Gains = None,
    condensed: bool = False,
    baseline: str | None = None,
    significance: Significance | None = None,
) -> Comparison:
    """Score several runs and test every pair. The result prints as a table with its verdict.

    runs: `{name: run}`, a list of runs, or a folder. A file in a list is named by its path, and a
        frame by its place. From an iterator of (name, run), one run is in memory at a time.
    qrels, metrics, gains, condensed: as in `evaluate`. The first metric orders the runs.
    baseline: the name of the run that the others are tested against; by default the first.
    significance: `Significance(alpha=0.05, trials=5000, seed=0)`, for Tukey's test.
    """
    judge = Judge(qrels, metrics, gains=gains, condensed=condensed)
    assessed = {name: judge.assess(run) for name, run in named_runs(runs)}
    if all(len(run.missing_queries) == len(judge.query_ids) for run in assessed.values()):
        raise InputError(
            f"no run has any of the judged queries, such as {judge.query_ids[0]}; "
            "give the judgments of the queries that were ranked"
        )
    baseline = next(iter(assessed)) if baseline is None else baseline
    if baseline not in assessed:
        raise InputError(f"the baseline {baseline} is not among the runs; name one of them")
    comparison = Comparison(judge, assessed, baseline, significance or Significance())
    for note in comparison.notes:
        log.warning("%s", note)
    return comparison


def abridged(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def verdict(comparison: Comparison, metric: str) -> str:
    """Which run is best by `metric`, and which others Tukey's test cannot tell from it."""
    best = comparison.intervals[comparison.intervals["metric"] == metric].iloc[0]
    pairs = comparison.pairs
    rivals = pairs[(pairs["metric"] == metric) & (pairs["run"] == best["run"])]
    if rivals.empty:
        score = f"{metric}: {best['run']} scores {best['mean']:.4f}."
        likely = f" On other such queries, expect {best['low']:.4f} to {best['high']:.4f}."
        return score + (likely if comparison.query_count > 1 else "")
    second = rivals.iloc[0]
    close = rivals.loc[rivals["p_tukey"] > comparison.significance.alpha, "against"].tolist()
    # If no shuffle matched the lead, the true p may be smaller than these trials can show.
    is_floor = second["p_tukey"] * (comparison.significance.trials + 1) < 1.5
    p_value = f"Tukey p {'≤' if is_floor else '='} {second['p_tukey']:#.2g}"
    lead = f"it leads {second['against']} by {second['difference']:.4f} ({p_value})"
    if not close:
        others = ", and no other run is closer" if len(rivals) > 1 else ""
        return f"{metric}: {best['run']} is significantly the best: {lead}{others}."
    standing = f"has the highest mean; {lead}"
    if second["difference"] < TIE:
        standing = f"ties with {second['against']} for the highest mean"
    finding = f"{metric}: no clear winner. {best['run']} {standing}."
    if len(rivals) == 1:
        return finding
    beaten = len(rivals) - len(close)
    unclear = f", but not of {abridged(close)}" if beaten else ""
    return (
        f"{finding} It is significantly ahead of {beaten or 'none'} of the {len(rivals)} "
        f"other runs{unclear}."
    )
