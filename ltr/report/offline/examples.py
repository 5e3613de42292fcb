"""The queries on which a run lost or won most, with both top tens side by side."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ltr.offline.compare import Comparison
from ltr.offline.evaluate import JUDGED_DEPTH
from ltr.offline.significance import TIE
from ltr.offline.texts import Texts
from ltr.report.render.page import Block, Section, Subheading
from ltr.report.render.page_tables import Tagged

_TITLE_LENGTH = 70


def example_sections(
    comparison: Comparison, labels: Mapping[str, str], texts: Texts
) -> list[Section]:
    """A section for each run against the baseline, or for a single run against the ideal lists."""
    metric, baseline = comparison.metrics[0], comparison.baseline
    scores = comparison.per_query.pivot(index="query_id", columns="run", values=metric)
    count = 5 if len(labels) <= 4 else 3 if len(labels) <= 20 else 1
    examples = _Examples(comparison, labels, texts)
    if len(labels) == 1:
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
            f"By {metric}, {labels[run]} is worse on {len(losses):,} of {len(changes):,} queries "
            f"and better on {len(wins):,}. Up to {count} of each are shown, the largest first. "
            + ("" if sections else _hint(texts))
        ]
        for kind, chosen in shown.items():
            for query, change in chosen.items():
                before, after = scores[baseline][query], scores[run][query]
                line = f"{metric} {change:+.4f}, from {before:.4f} to {after:.4f}."
                blocks += examples.blocks(kind, str(query), line, run)
        sections.append(Section(f"Losses and wins of {labels[run]}", blocks))
    return sections


def _hint(texts: Texts) -> str:
    hint = "An unjudged question earns nothing; `ltr pool` lists them for judging."
    if not texts.queries or texts.index is None:
        hint += " With --queries and --workspace, the ids are shown with their text."
    return hint


class _Examples:
    def __init__(self, comparison: Comparison, labels: Mapping[str, str], texts: Texts) -> None:
        self._comparison, self._labels, self._texts = comparison, labels, texts
        self._rows = comparison.top_ten.groupby(["run", "query_id"]).indices

    def blocks(self, kind: str, query: str, line: str, run: str) -> Iterator[Block]:
        baseline, text = self._comparison.baseline, self._texts.queries.get(query)
        yield Subheading(f"{kind}: {text} ({query})" if text else f"{kind}: {query}")
        yield line
        if run == baseline:
            judged = self._comparison.qrels[self._comparison.qrels["query_id"] == query]
            lists = [self._top(run, query), judged.nlargest(JUDGED_DEPTH, "grade")]
            headings = [self._labels[run], "the best judged questions"]
        else:
            lists = [self._top(baseline, query), self._top(run, query)]
            headings = [f"{self._labels[baseline]} (baseline)", self._labels[run]]
        table = pd.concat(map(self._cells, lists), axis=1).fillna("").set_axis(headings, axis=1)
        table.insert(0, "#", table.index + 1, allow_duplicates=True)
        yield table

    def _top(self, run: str, query: str) -> pd.DataFrame:
        return self._comparison.top_ten.take(list(self._rows.get((run, query), [])))

    def _cells(self, ranked: pd.DataFrame) -> pd.Series:
        questions = self._texts.questions(ranked["question_id"], _TITLE_LENGTH)
        titles = questions["title"].where(questions["title"] != "", questions["body"])
        cells = []
        for question, grade in zip(ranked["question_id"], ranked["grade"], strict=True):
            text = f"{titles[question]} ({question})" if titles[question] else question
            judged = Tagged(f"grade {grade:g}", text, grade > 0)
            cells.append(Tagged("unjudged", text) if pd.isna(grade) else judged)
        return pd.Series(cells, dtype=object)
