"""A comparison of runs as text, as a table for a paper, and as a page."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.offline.compare import JUDGED_SHARE, Comparison, abridged
from ltr.offline.evaluate import JUDGED_DEPTH
from ltr.offline.pooling import Texts
from ltr.offline.significance import TIE
from ltr.report.render import plots
from ltr.report.render.latex import latex_table
from ltr.report.render.page import Block, Download, Plot, Report, Section, Subheading, Tagged
from ltr.report.render.plots import BLUE, GREY, ORANGE
from ltr.report.render.text import render_parts, to_json, write_frame, write_text

_TABLES = {"baseline": "against_baseline", "queries": "per_query"}  # Others have their own name.
_TITLE_LENGTH = 70


def write_comparison(
    comparison: Comparison, output: Path | None, format: str, table: str | None = None
) -> None:
    """That `table`, or else a summary: everything as JSON, or the means as TSV or LaTeX."""
    if table or format == "tsv":
        name = table or "means"
        write_frame(getattr(comparison, _TABLES.get(name, name)), output, format)
    elif format == "json":
        write_text(to_json(_everything(comparison)), output)
    elif format == "latex":
        comments = render_parts(comparison.verdicts, format)
        write_text(latex_table(*paper_table(comparison)) + comments, output)
    else:
        parts = [_means_heading(comparison), *_means_parts(comparison)]
        if len(comparison.runs) > 1:  # The verdict comes last, so that it stays in view.
            parts += [*_baseline_parts(comparison, comparison.metrics[0]), *comparison.verdicts]
        write_text(render_parts(parts, format), output)


def paper_table(comparison: Comparison) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The means with the baseline first, their marks of significance, and a caption."""
    values = comparison.means.set_index("run")[comparison.metrics]
    values = values.iloc[np.argsort(values.index != comparison.baseline, kind="stable")]
    pairs, significance = comparison.against_baseline, comparison.significance
    pairs = pairs[pairs["p_tukey"] <= significance.alpha]
    marks = pairs.assign(mark=np.where(pairs["difference"] > 0, "†", "‡"))
    caption = f"{_means_heading(comparison)}."
    if missing := comparison.coverage["missing_queries"].max():
        caption += f" A query that a run lacks scores 0; one run lacks {missing:,}."
    if len(values) > 1:
        caption += (
            " The best is in bold. † and ‡ mark runs that are significantly better and worse than "
            f"the baseline in the first row (randomised Tukey HSD over {len(values)} runs, "
            f"{significance.trials:,} trials, α = {significance.alpha:g})."
        )
    return values, marks.pivot(index="run", columns="metric", values="mark"), caption


def _rows_of(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """One metric's rows of a table, without the columns that a heading makes needless."""
    return table[table["metric"] == metric].drop(columns=["metric", "against"], errors="ignore")


def _means_heading(comparison: Comparison) -> str:
    count = comparison.query_count
    return (
        f"Means over {count:,} {'query' if count == 1 else 'queries'} ({comparison.judge.scoring})"
    )


def _means_parts(comparison: Comparison) -> list[str | pd.DataFrame]:
    """The means, with the first metric's interval. A single run has every metric's."""
    first, means, intervals = comparison.metrics[0], comparison.means, comparison.intervals
    meaning = (
        "For the judged queries the means are exact. Low and high bound a "
        f"{100 * (1 - comparison.significance.alpha):g}% interval across queries, if the judged "
        f"ones are a random sample of all that users might ask. {JUDGED_SHARE} is the share of the "
        "top ten that is judged; the rest earns nothing."
    )
    if len(means) == 1:
        return [means, intervals.drop(columns="run"), meaning]
    table = means.merge(_rows_of(intervals, first), on="run")
    return [table[["run", first, "low", "high", *means.columns[2:]]], meaning]


def _baseline_parts(comparison: Comparison, metric: str) -> list[str | pd.DataFrame]:
    """Each run against the baseline. The first metric's table has its columns explained."""
    pairs, significance = math.comb(len(comparison.runs), 2), comparison.significance
    meaning = (
        "effect: the mean difference over its standard deviation. p_t: paired t-test. p_holm: the "
        f"same, corrected for {pairs:,} {'pair' if pairs == 1 else 'pairs'} of runs. p_tukey: "
        f"randomised Tukey HSD over all runs ({significance.trials:,} trials), on which the "
        f"verdict rests at the {100 * significance.alpha:g}% level."
    )
    title = f"{metric} against the baseline, {comparison.baseline}"
    table = _rows_of(comparison.against_baseline, metric)
    return [title, table, meaning] if metric == comparison.metrics[0] else [title, table]


def _everything(comparison: Comparison) -> dict[str, object]:
    metrics, means = comparison.metrics, comparison.means.set_index("run")
    coverage = comparison.coverage.set_index("run").join(means.drop(columns=metrics))
    return {
        "mean": means[metrics].to_dict("index"),
        "queries": comparison.query_count,
        "scoring": comparison.judge.scoring,
        "verdict": dict(zip(metrics, comparison.verdicts, strict=True)),
        "baseline": comparison.baseline,
        "significance": dataclasses.asdict(comparison.significance),
        "coverage": coverage.to_dict("index"),
        "intervals_cover": "across queries",
        "intervals": comparison.intervals,
        "against_baseline": comparison.against_baseline,
        "pairs": comparison.pairs,
        "per_query": {run: scores.to_dict() for run, scores in comparison.scores.items()},
    }


def offline_report(
    comparison: Comparison, data: Mapping[str, str] | None = None, texts: Texts | None = None
) -> Report:
    """`data` names the files that were read, beyond the runs."""
    labels, texts = plots.plot_labels(comparison.means["run"]), texts or Texts()
    scoring = f"{comparison.query_count:,} judged queries, {comparison.judge.scoring}"
    return Report(
        "Offline evaluation",
        comparison.verdicts + comparison.notes,
        {"Runs": abridged(list(labels), 4), **(data or {}), "Scoring": scoring},
        offline_sections(comparison, labels) + _example_sections(comparison, texts),
        labels=labels if len(labels) > 1 else {},
    )


def offline_sections(comparison: Comparison, labels: Mapping[str, str]) -> list[Section]:
    """The means, then plots for each metric. Plots use `labels`."""
    metrics = comparison.metrics
    scores = comparison.per_query.pivot(index="query_id", columns="run", values=metrics[0])
    link = Download("scores.tsv", f"Save every query's {metrics[0]} as a file", scores.round(4))
    rest = "In ltr eval, --table queries writes every metric for every query."
    means = Section(_means_heading(comparison), [*_means_parts(comparison), link, rest])
    if len(labels) == 1:
        return [means, Section("Spread", [_histogram(comparison, metric) for metric in metrics])]
    return [means, *(_metric_section(comparison, metric, labels) for metric in metrics)]


def _metric_section(comparison: Comparison, metric: str, labels: Mapping[str, str]) -> Section:
    intervals = _rows_of(comparison.intervals, metric)
    differences = _rows_of(comparison.against_baseline, metric).set_index("run")
    runs, level = intervals["run"].tolist(), f"{100 * (1 - comparison.significance.alpha):g}%"
    rows = [labels[run] for run in runs]
    of_means = f"Each run's mean, with its {level} interval."
    of_differences = (
        f"Each run minus the baseline, {comparison.baseline}, with its {level} interval. "
        "The intervals are not corrected for their number."
    )
    figures = [
        _interval_plot(intervals, rows, "mean", metric, of_means),
        _interval_plot(differences.reindex(runs), rows, "difference", metric, of_differences),
    ]
    if len(runs) > 2:
        figures.append(_pair_plot(comparison, metric, runs, rows))
    return Section(f"Runs by {metric}", [*figures, *_baseline_parts(comparison, metric)])


def _histogram(comparison: Comparison, metric: str) -> Plot:
    figure, axes = plots.new_plot(2.2)
    axes.hist(comparison.per_query[metric].round(6), bins=20, color=BLUE)
    axes.set(xlabel=metric, ylabel="queries")
    return Plot(f"{metric}-queries", figure, f"How {metric} is spread over the queries.")


def _interval_plot(
    table: pd.DataFrame, labels: list[str], centre: str, metric: str, caption: str
) -> Plot:
    rows = np.arange(len(table))
    figure, axes = plots.new_plot(rows=len(rows))
    axes.hlines(rows, table["low"], table["high"], color=BLUE, linewidth=1.2)
    axes.plot(table[centre], rows, "o", color=BLUE, markersize=4)
    if centre == "difference":
        axes.axvline(0, color=ORANGE, linewidth=1)
    plots.label_rows(axes, labels)
    axes.grid()
    axes.set_xlabel(f"{metric} {centre}")
    return Plot(f"{metric}-{centre}", figure, caption)


def _pair_plot(comparison: Comparison, metric: str, runs: list[str], labels: list[str]) -> Plot:
    pairs = comparison.pairs[comparison.pairs["metric"] == metric]
    significant = pairs["p_tukey"] <= comparison.significance.alpha
    outcomes = pairs.assign(outcome=np.sign(pairs["difference"]) * significant)
    matrix = outcomes.set_index(["run", "against"])["outcome"].unstack().loc[runs, runs]
    meanings = {ORANGE: "row is worse", GREY: "not significant", BLUE: "row is better"}
    figure = plots.pair_figure(matrix.to_numpy() + 1, labels, meanings)
    caption = f"Every pair by {metric}, by Tukey's test. The columns are the same runs."
    return Plot(f"{metric}-pairs", figure, caption)


def _example_sections(comparison: Comparison, texts: Texts) -> list[Section]:
    """A section for each run against the baseline, or for a single run against the ideal lists."""
    metric, baseline = comparison.metrics[0], comparison.baseline
    scores = {name: table[metric] for name, table in comparison.scores.items()}
    runs = len(scores)
    count = 5 if runs <= 4 else 3 if runs <= 8 else 1
    if runs == 1:
        worst = scores[baseline].nsmallest(count)
        blocks: list[Block] = [
            f"The {len(worst)} lowest by {metric}, of {comparison.query_count:,} queries.",
            _hint(texts),
        ]
        for query, score in zip(worst.index, worst, strict=True):
            blocks += _example(
                comparison, texts, baseline, "Query", query, f"{metric} {score:.4f}."
            )
        return [Section("The worst queries", blocks)]

    sections: list[Section] = []
    for run in (run for run in comparison.means["run"] if run != baseline):
        changes = scores[run] - scores[baseline]
        losses, wins = changes[changes < -TIE], changes[changes > TIE]
        shown = {"Loss": losses.nsmallest(count), "Win": wins.nlargest(count)}
        blocks = [
            f"By {metric}, {run} is worse on {len(losses):,} of {len(changes):,} queries "
            f"and better on {len(wins):,}. The largest changes follow. "
            + ("" if sections else _hint(texts))
        ]
        for kind, chosen in shown.items():
            for query in chosen.index:
                before, after = scores[baseline][query], scores[run][query]
                line = f"{metric} {after - before:+.4f}, from {before:.4f} to {after:.4f}."
                blocks += _example(comparison, texts, run, kind, query, line)
        sections.append(Section(f"Losses and wins of {run}", blocks))
    return sections


def _hint(texts: Texts) -> str:
    hint = "An unjudged question earns nothing; the command ltr pool lists them for judging."
    if not texts.queries or texts.index is None:
        hint += " With --queries and --workspace, the ids are shown with their text."
    return hint


def _example(
    comparison: Comparison, texts: Texts, run: str, kind: str, query: str, line: str
) -> list[Block]:
    """The run's top ten for one query, beside the baseline's. That is shown beside the ideal."""
    baseline, runs = comparison.baseline, comparison.runs
    lists = {f"{baseline} (baseline)": runs[baseline].top_ten, run: runs[run].top_ten}
    if run == baseline:
        best = comparison.judge.qrels.sort_values("grade", ascending=False, kind="stable")
        lists = {run: runs[run].top_ten, "the best judged questions": best}
    tops = {name: rows[rows["query_id"] == query][:JUDGED_DEPTH] for name, rows in lists.items()}
    table = pd.DataFrame({name: _cells(top, texts) for name, top in tops.items()}).fillna("")
    table.insert(0, "#", table.index + 1, allow_duplicates=True)
    text = texts.queries.get(query)
    return [Subheading(f"{kind}: {text} ({query})" if text else f"{kind}: {query}"), line, table]


def _cells(ranked: pd.DataFrame, texts: Texts) -> pd.Series:
    titles, cells = texts.titles(ranked["question_id"], _TITLE_LENGTH), []
    for question, grade in zip(ranked["question_id"], ranked["grade"], strict=True):
        text = f"{titles[question]} ({question})" if titles[question] else question
        judged = Tagged(f"grade {grade:g}", text, grade > 0)
        cells.append(Tagged("unjudged", text) if pd.isna(grade) else judged)
    return pd.Series(cells, dtype=object)
