"""From a dataset to rankers, with their quality on queries that they did not see."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ltr
from ltr.errors import InputError
from ltr.features.batch import run_frame
from ltr.learn.dataset import RankingDataset
from ltr.learn.learners.linear import UntrainedBlend
from ltr.learn.models.rankers import LearnedRanker, Scorer
from ltr.learn.recipe import Recipe, plain
from ltr.learn.selection import checked_scores, select
from ltr.learn.splits import (
    FEWEST_QUERIES,
    FoldsBy,
    fold_count,
    outer_folds,
    part_of,
    training_set,
    validation_splits,
)
from ltr.offline.significance import mean_interval
from ltr.progress import log, progress
from ltr.public import notebook_html
from ltr.storage import Array, checksum_of

QuestionIds = Callable[[Array], pd.Series]  # The ids of a batch's docs.

# The baselines that each ranker must beat. Retrieved candidates have no given order.
_RIVALS = {"rerank": ("bm25", "given"), "retrieve": ("bm25",)}
_CLICK_LABELS = {
    "corrected": "corrected for position",
    "raw": "as raw rates",
    "organisers": "graded by the organisers' rule",
}


@dataclass(frozen=True, eq=False)
class Training:
    """What `train` found."""

    rankers: Mapping[str, Scorer]
    quality: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # By system and query.
    held_out: str = ""  # Which queries those are.
    curve: pd.DataFrame = field(default_factory=pd.DataFrame)  # trees, training, held_out
    # group, feature, description, importance: the mean shift that the feature gives a score.
    importances: pd.DataFrame = field(default_factory=pd.DataFrame)
    # With folds: every query ranked by the model of the fold that held it out.
    run: pd.DataFrame | None = None
    notes: Sequence[str] = ()  # What a user should know about the labels.
    refusal: str = ""  # Why this model did not replace the one in use; empty if it was saved.
    record: Mapping[str, Any] = field(default_factory=dict)  # As `ltr models` shows it.

    def _repr_html_(self) -> str:
        outcome = self.refusal and f"Not saved: {self.refusal}"
        quality = [f"{self.title}.", self.table] if self.quality else []
        return notebook_html(outcome or f"Saved: {self.ranker.system}.", *quality, *self.notes)

    @property
    def ranker(self) -> Scorer:
        return next(iter(self.rankers.values()))

    @property
    def title(self) -> str:
        first = next(iter(self.quality))
        return f"Quality on {self.held_out}; the lead in nDCG@10 over {first} has a 95% interval"

    @property
    def table(self) -> pd.DataFrame:
        """Mean quality, and the lead in nDCG@10 over the first system with its 95% interval."""
        if not self.quality:
            return pd.DataFrame()
        table = pd.DataFrame({name: frame.mean() for name, frame in self.quality.items()}).T
        first = next(iter(self.quality.values()))["ndcg@10"]
        leads = [frame["ndcg@10"] - first for frame in self.quality.values()]
        table["lead"] = [lead.mean() for lead in leads]
        table[["low", "high"]] = [mean_interval(lead.to_numpy()) for lead in leads]
        table.iloc[0, -3:] = np.nan
        return table.rename_axis("system")


def fit_rankers(
    dataset: RankingDataset, recipe: Recipe, count: int | None, by: FoldsBy, ids_of: QuestionIds
) -> Training:
    everyone, count = dataset.queries, fold_count(count, by)
    quality, run = cross_validate(dataset, recipe, count, by, ids_of) if count else (None, None)
    rows = training_set(dataset, everyone, recipe.seed)
    if not len(rows.pairs):
        raise InputError(
            "no query has candidates that differ in their labels, so there is nothing to learn; "
            "check that the labels name this collection's questions"
        )
    splits = validation_splits(dataset, everyone, recipe.seed)
    if not splits:
        log.warning("Fewer than %d queries teach anything, so none is held out.", FEWEST_QUERIES)
    rankers, selections = {}, []
    for role, columns in _roles(rows).items():
        selections.append(select(splits, columns, recipe, _RIVALS[role]))
        rankers[role] = selections[-1].fit(rows.only(columns), recipe)
    if quality:
        held_out = f"{len(everyone):,} queries in {count} folds by {by}"
    elif quality := selections[0].quality:
        held_out = f"{len(quality['untrained']):,} held-out queries"
    else:
        unaided = part_of(dataset, everyone, everyone[:0], recipe.seed)
        blend = unaided.quality(UntrainedBlend().fit(rows).score(unaided.matrix))
        quality, held_out = (
            {**dataset.baseline_quality(), "untrained": blend},
            f"all {len(blend)} queries",
        )
    if dataset.labelled.source == "clicks" or recipe.source == "clicks":
        held_out += f", judged by their clicks ({_CLICK_LABELS[recipe.click_labels]})"
    # The table shows leads over its first system, so the user's own run goes first.
    if recipe.first_stage is not None and "given" in quality:
        quality = {"given": quality["given"], **quality}
    drivers = importances(next(iter(rankers.values())), rows)
    return Training(rankers, quality, held_out, selections[0].curve, drivers, run)


def cross_validate(
    dataset: RankingDataset, recipe: Recipe, count: int, by: FoldsBy, ids_of: QuestionIds
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Each system's quality, and the out-of-fold run. Model selection is repeated in each fold.

    As in LETOR's protocol, a fold is ranked by the learners that were validated within the other
    folds. Their scores are averaged, and nothing is fitted again.
    """
    parts: dict[str, list[pd.DataFrame]] = {"linear": [], "model": []}
    folds, runs = outer_folds(dataset, count, by, recipe.seed), []
    with progress("Cross-validating", count) as advance:
        for training, held_out in folds:
            splits = validation_splits(dataset, training, recipe.seed, most=2)
            rows = splits[0][0] if splits else training_set(dataset, training, recipe.seed)
            selection = select(splits, columns := rows.learnable(), recipe, _RIVALS["rerank"])
            tested = part_of(dataset, held_out, training, recipe.seed, known_only=False)
            rows, tested = rows.only(columns), tested.only(columns)
            for name, system in (("linear", "linear"), ("model", selection.system)):
                if learners := selection.fitted.get(system):
                    each = [checked_scores(learner, tested) for learner in learners]
                    ranked, scores = tested, np.mean(each, axis=0)
                else:  # It is a baseline, or there were too few queries to validate on.
                    ranker = replace(selection, system=system).fit(rows, recipe)
                    ranked, scores = scores_of(ranker, tested)
                parts[name].append(ranked.quality(scores))
            runs.append(run_frame(ranked.batch, scores, ids_of))
            advance(1)
    order = np.argsort(np.concatenate([held_out for _, held_out in folds]))
    quality = {name: pd.concat(parts[name]).iloc[order] for name in parts}
    run = pd.concat(runs)
    places = quality["model"].index.get_indexer(pd.Index(run["query_id"]))
    run = run.iloc[np.argsort(places, kind="stable")].reset_index(drop=True)
    return dataset.baseline_quality() | quality, run


def scores_of(ranker: Scorer, held_out: RankingDataset) -> tuple[RankingDataset, Array]:
    """The candidates that the ranker orders for these queries, and its scores."""
    if isinstance(ranker, LearnedRanker):
        return held_out, ranker.learner.score(held_out.matrix)
    return held_out.baseline(ranker.system)


def quality_of(ranker: Scorer, held_out: RankingDataset) -> pd.DataFrame:
    return RankingDataset.quality(*scores_of(ranker, held_out))


def _roles(rows: RankingDataset) -> dict[str, Array]:
    """The columns of each ranker, the fullest first."""
    columns = rows.learnable()
    of_text = np.array([column for column in columns if not rows.features[column].needs], int)
    if not len(of_text):
        raise InputError("no chosen feature varies among retrieved candidates; add `bm25`")
    has_order = rows.labelled.batch.ranks is not None and rows.labelled.source != "clicks"
    if has_order or len(of_text) < len(columns):
        return {"rerank": columns, "retrieve": of_text}
    return {"retrieve": of_text}


def importances(ranker: Scorer, rows: RankingDataset) -> pd.DataFrame:
    """How far each feature moves a score within its query, on average. A baseline has none."""
    if not isinstance(ranker, LearnedRanker):
        return pd.DataFrame()
    sample = rows.sample(3_000, np.random.default_rng(0)).named(ranker.columns)
    shifts = np.abs(sample.centred(ranker.learner.contributions(sample.matrix))).mean(axis=0)
    about = [(group, feature.name, feature.description) for group, feature in sample.columns]
    table = pd.DataFrame(about, columns=["group", "feature", "description"])
    table["importance"] = shifts
    return table.sort_values("importance", ascending=False, ignore_index=True)


def record_of(
    training: Training, recipe: Recipe, labels: str, files: Sequence[Path | str]
) -> dict[str, Any]:
    """How a model was made, as `ltr models` shows it."""
    paths = [Path(file).resolve() for file in files if Path(file).is_file()]
    return {
        "system": training.ranker.system,
        "trained_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "ltr": ltr.__version__,
        "labels": labels,
        "label_files": {str(path): checksum_of(path)[1] for path in paths},
        "options": recipe.options,
        "held_out": training.held_out,
        "quality": plain(training.table.round(6).to_dict("index")),
    }
