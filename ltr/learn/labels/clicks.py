"""Gains from clicks, which count in proportion to their evidence."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from ltr.clicks.attraction import estimate_attraction
from ltr.clicks.rates import organisers_grades, raw_rates
from ltr.data.layouts import DEMOGRAPHICS, PAIR
from ltr.features.batch import Batch, Labelled
from ltr.index.reader import Index
from ltr.learn.dataset import RankingDataset
from ltr.learn.labels.pair_table import PairTable
from ltr.learn.models.rankers import as_typed
from ltr.learn.recipe import Recipe
from ltr.progress import log
from ltr.storage import Array

# One person with a script can make this many clicks, so they must not be enough to promote a
# question for more than a few queries.
_DOUBTED_CLICKS = 60
_UNDOUBTED_QUERIES = 2
# A question with this many clicks counts as half of a well-clicked question. With this many
# well-clicked questions, the clicks decide half of the model.
_CLICKS_FOR_HALF = 3
_QUESTIONS_FOR_HALF = 10


def from_clicks(index: Index, batch: Batch, clicks: pd.DataFrame, recipe: Recipe) -> RankingDataset:
    """A candidate that was never shown gets no weight, because nobody turned it down."""
    # Without measured bias, clicks favour whatever was shown first, so the given order would
    # always seem to win. It is a baseline only where the bias was measured.
    table, is_bias_measured = _pair_table(clicks, recipe)
    shown = PairTable(index, batch.queries, table)
    if batch.ranks is None:
        batch = shown.added_to(batch)
    confidence, trust = shown.values("confidence", batch, 0.0), 1.0
    if recipe.click_labels == "corrected":
        grades = _click_gains(shown.values("attraction", batch, np.nan), confidence, batch)
        counts = shown.values("clicks", batch, 0.0) * (grades > 0)
        if "clicked" in clicks:
            believed = ~_doubted(batch.docs, counts * (shown.values("rank", batch, 0.0) > 1))
            grades, confidence = grades * believed, confidence * believed
        trust = _trust(batch.docs[grades > 0], counts[grades > 0])
        # Clicks gather on a query's best answer. The square root keeps the other good ones from
        # looking nearly irrelevant.
        gains = np.sqrt(grades)
    else:
        grades = shown.values("attraction", batch, 0.0)
        gains = (grades / (grades.max(initial=0) or 1)).astype(np.float32)
    demographics = None
    if "ctr" in clicks:
        demographics = shown.values(DEMOGRAPHICS, batch, np.nan).astype(np.float32)
    # The organisers' baseline takes its grades as judgments, and reads the present rank.
    source: Literal["qrels", "clicks"] = (
        "qrels" if recipe.click_labels == "organisers" else "clicks"
    )
    labelled = Labelled(batch, gains, np.sqrt(confidence, dtype=np.float32), source, demographics)
    judged = pd.DataFrame(
        {"query": batch.query_of_pair, "question_id": batch.docs, "grade": grades}
    )
    baselines = {"bm25": recipe.bm25.score(index, as_typed(batch))}
    if batch.ranks is not None and is_bias_measured:
        baselines["given"] = -batch.ranks
    dataset = RankingDataset.of(labelled, grades, judged[confidence > 0])
    return replace(dataset.with_baselines(**baselines), trust=trust)


def _pair_table(clicks: pd.DataFrame, recipe: Recipe) -> tuple[pd.DataFrame, bool]:
    """Each pair's `attraction` and `confidence`, and whether position bias was measured."""
    is_measured = False
    if recipe.click_labels == "corrected":
        attraction = estimate_attraction(clicks, bias=recipe.bias)
        log.info("%s", attraction.summary)
        table, is_measured = attraction.pairs, attraction.identified
    else:
        rule = raw_rates if recipe.click_labels == "raw" else organisers_grades
        table = rule(clicks).rename(columns={"grade": "attraction"}).assign(confidence=1.0)
    if "ctr" in clicks:
        more = clicks[clicks["ctr"] > 0].reindex(columns=PAIR + DEMOGRAPHICS).drop_duplicates(PAIR)
    else:
        more = clicks.groupby(PAIR, as_index=False)[["rank"]].median()
    return table.merge(more, how="left", on=PAIR), is_measured


def _trust(docs: Array, clicks: Array) -> float:
    """The share of the model that clicks decide. Clicks on one question alone decide nothing."""
    totals = np.sort(pd.Series(clicks).groupby(docs).sum().to_numpy())[:-1]
    questions = (totals / (totals + _CLICKS_FOR_HALF)).sum()
    return float(questions / (questions + _QUESTIONS_FOR_HALF))


def _doubted(docs: Array, lifting_clicks: Array) -> Array:
    """The pairs whose clicks are set aside, as a trimmed mean sets aside extreme values.

    `lifting_clicks` are the clicks that would move a question up. For each question, the queries
    with most such clicks are always believed. Its other queries are ignored, starting with the
    one with fewest clicks, until `_DOUBTED_CLICKS` clicks have been ignored.
    """
    pairs = pd.DataFrame({"doc": docs, "clicks": lifting_clicks})[lifting_clicks > 0]
    clicks = pairs.sort_values("clicks", kind="stable").groupby("doc")["clicks"]
    is_weak = clicks.cumcount(ascending=False) >= _UNDOUBTED_QUERIES
    doubted = np.zeros(len(docs), bool)
    doubted[is_weak.index] = is_weak & (clicks.cumsum() <= _DOUBTED_CLICKS)
    return doubted


def _click_gains(attraction: Array, confidence: Array, batch: Batch) -> Array:
    """How far each pair's attraction exceeds its query's ordinary pairs', less a margin for noise.

    Without the margin, a model would learn mostly from stray clicks, because there are so many.
    """

    def by_query(values: Array, statistic: Literal["median", "min", "max"]) -> Array:
        return pd.Series(values).groupby(batch.query_of_pair).transform(statistic).to_numpy()

    shown = confidence > 0
    ordinary = by_query(attraction, "median")
    ordinary = np.where(
        ordinary < by_query(attraction, "max"), ordinary, by_query(attraction, "min")
    )
    excess = np.where(shown, attraction - ordinary, 0).clip(0)
    if not excess.any():
        return excess.astype(np.float32)
    # The noise is measured without the top tenth. Its lower half was clipped to 0, hence the 2.
    noise = np.sqrt(2 * np.mean(np.minimum(excess[shown], np.quantile(excess[shown], 0.9)) ** 2))
    best = by_query(excess, "max")
    margin = np.minimum(2 * noise, np.median(best[best > 0]) / 2) / np.sqrt(confidence.clip(0.05))
    gains = (excess - margin).clip(0)
    best = by_query(gains, "max")
    top = np.quantile(best[best > 0], 0.9) if best.any() else 1
    return np.minimum(gains / top, 1).astype(np.float32)  # type: ignore[no-any-return]
