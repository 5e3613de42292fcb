"""A comparison of runs as a page."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ltr.offline.compare import (
    Comparison,
    abridged,
    interval_meaning,
    judged_meaning,
    pair_meaning,
    verdict,
)
from ltr.offline.evaluate import JUDGED_DEPTH
from ltr.offline.pooling import Texts
from ltr.offline.significance import TIE
from ltr.report.offline.text import means_heading, means_with_interval, rows_of
from ltr.report.render.page import (
    Block,
    Download,
    Plot,
    Report,
    Section,
    Subheading,
    Tagged,
)
from ltr.report.render.plots import (
    BLUE,
    GREY,
    ORANGE,
    label_rows,
    new_plot,
    pair_figure,
    plot_labels,
)

_LISTED_QUERIES = 20
_TITLE_LENGTH = 70


def offline_report(
    comparison: Comparison, data: Mapping[str, str] | None = None, texts: Texts | None = None
) -> Report:
    """`data` names the files that were read, beyond the runs."""
    labels, texts = plot_labels(comparison.means["run"]), texts or Texts()
    *sections, by_query = offline_sections(comparison, labels, texts)[1:]
    scoring = f"{comparison.query_count:,} judged queries, {comparison.scoring}"
    return Report(
        "Offline evaluation",
        _verdicts(comparison),
        {"Runs": abridged(list(labels), 4), **(data or {}), "Scoring": scoring},
        [*sections, *_example_sections(comparison, texts), by_query],
        labels=labels if len(labels) > 1 else {},
    )


def offline_sections(
    comparison: Comparison, labels: Mapping[str, str], texts: Texts
) -> list[Section]:
    """The verdict, the means, plots for each metric, and the queries. Plots use `labels`."""
    means: list[Block]
    if len(labels) == 1:
        means = [comparison.means, comparison.intervals.drop(columns="run")]
        details = [Section("Spread", [_histogram(comparison, m) for m in comparison.metrics])]
    else:
        means = [means_with_interval(comparison)]
        details = [_metric_section(comparison, metric, labels) for metric in comparison.metrics]
    meanings = f"{interval_meaning(comparison)} {judged_meaning()}"
    return [
        Section("Offline verdict", _verdicts(comparison)),
        Section(means_heading(comparison), [*means, meanings]),
        *details,
        _query_section(comparison, texts),
    ]


def _verdicts(comparison: Comparison) -> list[str]:
    return [verdict(comparison, metric) for metric in comparison.metrics] + comparison.notes


def _metric_section(comparison: Comparison, metric: str, labels: Mapping[str, str]) -> Section:
    intervals = rows_of(comparison.intervals, metric)
    differences = rows_of(comparison.against_baseline, metric)
    runs, level = intervals["run"].tolist(), f"{100 * (1 - comparison.significance.alpha):g}%"
    rows = [labels[run] for run in runs]
    blocks: list[Block] = [
        _interval_plot(
            intervals, rows, "mean", metric, f"Each run's mean, with its {level} interval."
        ),
        _interval_plot(
            differences.set_index("run").reindex(runs),
            rows,
            "difference",
            metric,
            f"Each run minus the baseline, {comparison.baseline}, with its {level} interval. "
            "The intervals are not corrected for their number.",
        ),
    ]
    if len(runs) > 2:
        blocks.append(_pair_plot(comparison, metric, runs, rows))
    blocks += [f"Each run against the baseline, {comparison.baseline}:", differences]
    if metric == comparison.metrics[0]:
        blocks.append(pair_meaning(comparison))
    return Section(f"Runs by {metric}", blocks)


def _histogram(comparison: Comparison, metric: str) -> Plot:
    figure, axes = new_plot(2.2)
    axes.hist(comparison.per_query[metric].round(6), bins=20, color=BLUE)
    axes.set(xlabel=metric, ylabel="queries")
    return Plot(f"{metric}-queries", figure, f"How {metric} is spread over the queries.")


def _interval_plot(
    table: pd.DataFrame, labels: list[str], centre: str, metric: str, caption: str
) -> Plot:
    rows = np.arange(len(table))
    figure, axes = new_plot(rows=len(rows))
    axes.hlines(rows, table["low"], table["high"], color=BLUE, linewidth=1.2)
    axes.plot(table[centre], rows, "o", color=BLUE, markersize=4)
    if centre == "difference":
        axes.axvline(0, color=ORANGE, linewidth=1)
    label_rows(axes, labels)
    axes.grid()
    axes.set_xlabel(f"{metric} {centre}")
    return Plot(f"{metric}-{centre}", figure, caption)


def _pair_plot(comparison: Comparison, metric: str, runs: list[str], labels: list[str]) -> Plot:
    pairs = comparison.pairs[comparison.pairs["metric"] == metric]
    significant = pairs["p_tukey"] <= comparison.significance.alpha
    outcomes = pairs.assign(outcome=np.sign(pairs["difference"]) * significant)
    matrix = outcomes.set_index(["run", "against"])["outcome"].unstack().loc[runs, runs]
    meanings = {ORANGE: "row is worse", GREY: "not significant", BLUE: "row is better"}
    figure = pair_figure(matrix.to_numpy() + 1, labels, meanings)
    caption = f"Every pair by {metric}, by Tukey's test. The columns are the same runs."
    return Plot(f"{metric}-pairs", figure, caption)


def _query_section(comparison: Comparison, texts: Texts) -> Section:
    metric = comparison.metrics[0]
    scores = comparison.per_query.pivot(index="query_id", columns="run", values=metric)
    if len(comparison.means) == 1:
        table = comparison.per_query.drop(columns="run").nsmallest(_LISTED_QUERIES, metric)
        intro = f"The {len(table)} lowest by {metric}, of {len(scores):,} queries."
    else:
        low, high = scores.min(axis=1), scores.max(axis=1)
        table = pd.DataFrame({"lowest": low, "highest": high, "best run": scores.idxmax(axis=1)})
        table = table.loc[(high - low).nlargest(_LISTED_QUERIES).index].reset_index()
        intro = f"The {len(table)} of {len(scores):,} queries on which {metric} differs most."
    if texts.queries:
        table.insert(1, "text", table["query_id"].map(texts.queries))
    every = Download("scores.tsv", f"Save every query's {metric} as a file", scores.round(4))
    rest = "The options --table queries --output FILE write every metric for every query."
    return Section("Scores by query", [intro, table, every, rest])


def _example_sections(comparison: Comparison, texts: Texts) -> list[Section]:
    """A section for each run against the baseline, or for a single run against the ideal lists."""
    metric, baseline = comparison.metrics[0], comparison.baseline
    scores = comparison.per_query.pivot(index="query_id", columns="run", values=metric)
    runs = len(comparison.means)
    count = 5 if runs <= 4 else 3 if runs <= 8 else 1
    examples = _Examples(comparison, texts)
    if runs == 1:
        worst = scores[baseline].nsmallest(count)
        blocks: list[Block] = [
            f"The {len(worst)} lowest by {metric}, of {len(scores):,} queries. {_hint(texts)}"
        ]
        for query, score in worst.items():
            blocks += examples.blocks("Query", str(query), f"{metric} {score:.4f}.", baseline)
        return [Section("The worst queries", blocks)]

    sections: list[Section] = []
    for run in (run for run in comparison.means["run"] if run != baseline):
        changes = scores[run] - scores[baseline]
        losses, wins = changes[changes < -TIE], changes[changes > TIE]
        shown = {"Loss": losses.nsmallest(count), "Win": wins.nlargest(count)}
        blocks = [
            f"By {metric}, {run} is worse on {len(losses):,} of {len(changes):,} queries "
            f"and better on {len(wins):,}. Up to {count} of each are shown, the largest first. "
            + ("" if sections else _hint(texts))
        ]
        for kind, chosen in shown.items():
            for query, change in chosen.items():
                before, after = scores[baseline][query], scores[run][query]
                line = f"{metric} {change:+.4f}, from {before:.4f} to {after:.4f}."
                blocks += examples.blocks(kind, str(query), line, run)
        sections.append(Section(f"Losses and wins of {run}", blocks))
    return sections


def _hint(texts: Texts) -> str:
    hint = "An unjudged question earns nothing; the command ltr pool lists them for judging."
    if not texts.queries or texts.index is None:
        hint += " With --queries and --workspace, the ids are shown with their text."
    return hint


class _Examples:
    def __init__(self, comparison: Comparison, texts: Texts) -> None:
        self._comparison, self._texts = comparison, texts
        self._rows = comparison.top_ten.groupby(["run", "query_id"]).indices

    def blocks(self, kind: str, query: str, line: str, run: str) -> Iterator[Block]:
        baseline, text = self._comparison.baseline, self._texts.queries.get(query)
        yield Subheading(f"{kind}: {text} ({query})" if text else f"{kind}: {query}")
        yield line
        if run == baseline:
            judged = self._comparison.qrels[self._comparison.qrels["query_id"] == query]
            lists = [self._top(run, query), judged.nlargest(JUDGED_DEPTH, "grade")]
            headings = [run, "the best judged questions"]
        else:
            lists = [self._top(baseline, query), self._top(run, query)]
            headings = [f"{baseline} (baseline)", run]
        table = pd.concat(map(self._cells, lists), axis=1).fillna("").set_axis(headings, axis=1)
        table.insert(0, "#", table.index + 1, allow_duplicates=True)
        yield table

    def _top(self, run: str, query: str) -> pd.DataFrame:
        return self._comparison.top_ten.take(list(self._rows.get((run, query), [])))

    def _cells(self, ranked: pd.DataFrame) -> pd.Series:
        titles = self._texts.titles(ranked["question_id"], _TITLE_LENGTH)
        cells = []
        for question, grade in zip(ranked["question_id"], ranked["grade"], strict=True):
            text = f"{titles[question]} ({question})" if titles[question] else question
            judged = Tagged(f"grade {grade:g}", text, grade > 0)
            cells.append(Tagged("unjudged", text) if pd.isna(grade) else judged)
        return pd.Series(cells, dtype=object)
