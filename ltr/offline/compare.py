"""Which of several runs is best and how sure that is, as tables and in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from ltr.errors import InputError
from ltr.offline.evaluate import DEFAULT_METRICS, JUDGED_DEPTH, Assessment, Judge, Metrics
from ltr.offline.files import Runs, named_runs
from ltr.offline.frames import Pairs
from ltr.offline.metrics import Gains
from ltr.offline.significance import TIE, Significance, best_first, compare_pairs, mean_interval
from ltr.progress import log
from ltr.public import notebook_html, public

JUDGED_SHARE = f"judged@{JUDGED_DEPTH}"


@dataclass(frozen=True)
class Comparison:
    """Tables in which runs go from best to worst; docs/evaluation.md explains each column.

    per_query: `run, query_id`, then the metrics.
    means: `run`, the metrics, `judged@10`; ordered by the first metric.
    intervals: `metric, run, mean, low, high`.
    pairs: `metric, run, against`, then their difference and its tests; in both directions.
    coverage: `run, missing_queries, unjudged_queries`.
    top_ten: `run, query_id, question_id, grade`, best first; NaN is unjudged.
    """

    metrics: list[str]
    baseline: str
    significance: Significance
    per_query: pd.DataFrame
    means: pd.DataFrame
    intervals: pd.DataFrame
    pairs: pd.DataFrame
    coverage: pd.DataFrame
    top_ten: pd.DataFrame
    qrels: pd.DataFrame
    scoring: str
    notes: list[str]

    @property
    def query_count(self) -> int:
        return len(self.per_query) // len(self.means)

    @property
    def against_baseline(self) -> pd.DataFrame:
        return self.pairs[self.pairs["against"] == self.baseline].reset_index(drop=True)

    def _repr_html_(self) -> str:
        tested = self.against_baseline[["run", "metric", "difference", "low", "high", "p_tukey"]]
        against = [f"Against the baseline, {self.baseline}:", tested] if len(tested) else []
        return notebook_html(self.means, *against, *(verdict(self, m) for m in self.metrics))

    def __repr__(self) -> str:
        means = self.means.to_string(index=False, float_format="{:.4f}".format)
        return "\n".join([means, *(verdict(self, metric) for metric in self.metrics)])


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
    return compare_assessed(judge, assessed, baseline=baseline, significance=significance)


def compare_assessed(
    judge: Judge,
    assessed: Mapping[str, Assessment],
    *,
    baseline: str | None = None,
    significance: Significance | None = None,
) -> Comparison:
    """`compare` for runs that `judge` has already scored."""
    significance = significance or Significance()
    if all(len(run.missing_queries) == len(judge.query_ids) for run in assessed.values()):
        raise InputError(
            f"no run has any of the judged queries, such as {judge.query_ids[0]}; "
            "give the judgments of the queries that were ranked"
        )
    baseline = next(iter(assessed)) if baseline is None else baseline
    if baseline not in assessed:
        raise InputError(f"the baseline {baseline} is not among the runs; name one of them")
    notes = _coverage_notes(assessed) + judge.cautions()
    for note in notes:
        log.warning("%s", note)

    names = list(judge.metrics)
    scores = {name: run.scores for name, run in assessed.items()}
    intervals = [
        (m, run, scores[run][m].mean(), *mean_interval(scores[run][m], 1 - significance.alpha))
        for m in names
        for run in best_first(scores, m)
    ]
    return Comparison(
        metrics=names,
        baseline=baseline,
        significance=significance,
        per_query=pd.concat(scores, names=["run"]).reset_index(),
        means=_means(assessed),
        intervals=pd.DataFrame(intervals, columns=["metric", "run", "mean", "low", "high"]),
        pairs=compare_pairs(scores, names, significance),
        coverage=pd.DataFrame(
            [(n, len(r.missing_queries), len(r.unjudged_queries)) for n, r in assessed.items()],
            columns=["run", "missing_queries", "unjudged_queries"],
        ),
        top_ten=pd.concat([run.top_ten.assign(run=name) for name, run in assessed.items()]),
        qrels=judge.qrels,
        scoring=judge.scoring,
        notes=notes,
    )


def _coverage_notes(assessed: Mapping[str, Assessment]) -> list[str]:
    """The runs' notes. A note that several runs share is given once, with their names."""
    runs_by_note: dict[str, list[str]] = {}
    for name, run in assessed.items():
        for note in run.notes():
            runs_by_note.setdefault(note, []).append(name)
    return [f"{abridged(names)}: {note}" for note, names in runs_by_note.items()]


def abridged(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _means(assessed: Mapping[str, Assessment]) -> pd.DataFrame:
    means = pd.DataFrame(
        {"run": name, **run.scores.mean(), JUDGED_SHARE: run.judged_share}
        for name, run in assessed.items()
    )
    return means.sort_values(means.columns[1], ascending=False, kind="stable", ignore_index=True)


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
    p_value = _p_value(second["p_tukey"], comparison.significance.trials)
    lead = f"it leads {second['against']} by {second['difference']:.4f} ({p_value})"
    if not close:
        others = ", and every other run is further behind" if len(rivals) > 1 else ""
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


def interval_meaning(comparison: Comparison) -> str:
    return (
        "For the judged queries the means are exact. Low and high bound a "
        f"{100 * (1 - comparison.significance.alpha):g}% interval across queries, if the judged "
        "ones are a random sample of all that users might ask."
    )


def pair_meaning(comparison: Comparison) -> str:
    runs = len(comparison.means)
    pairs = runs * (runs - 1) // 2
    return (
        "effect: the mean difference over its standard deviation. p_t: paired t-test. p_holm: the "
        f"same, corrected for {pairs:,} {'pair' if pairs == 1 else 'pairs'} of runs. p_tukey: "
        f"randomised Tukey HSD over all runs ({comparison.significance.trials:,} trials), on "
        f"which the verdict rests at the {100 * comparison.significance.alpha:g}% level."
    )


def judged_meaning() -> str:
    return f"{JUDGED_SHARE} is the share of the top ten that is judged; the rest earns nothing."


def _p_value(p: float, trials: int) -> str:
    # If no shuffle matched the lead, the true p may be smaller than these trials can show.
    return f"Tukey p {'≤' if p * (trials + 1) < 1.5 else '='} {p:#.2g}"
