"""From examples to rankers, with their quality on queries that they did not see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.learn.examples import Examples
from ltr.learn.folds import by_date, folds
from ltr.learn.learners.linear import untrained
from ltr.learn.ranker import Ranker, System
from ltr.learn.recipe import Recipe
from ltr.learn.rows import Rows
from ltr.learn.selection import FEWEST_QUERIES, held_out_splits, run_trial
from ltr.offline.significance import mean_interval
from ltr.progress import log, progress
from ltr.storage import Array

FoldsBy = Literal["query", "topic"]


@dataclass(frozen=True, eq=False)
class Training:
    """What `train` found."""

    rankers: Mapping[str, Ranker]
    quality: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # By system and query.
    held_out: str = ""  # Which queries those are.
    curve: pd.DataFrame = field(default_factory=pd.DataFrame)  # trees, training, held_out
    # group, feature, importance: the mean shift that the feature gives a score.
    importances: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def ranker(self) -> Ranker:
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


def fold_count(count: int | None, by: FoldsBy) -> int | None:
    """Folds by topic are five unless a count is given."""
    if by not in get_args(FoldsBy) or (count is not None and count < 2):
        raise InputError("cross-validation needs 2 or more folds, by query or by topic")
    return count or (5 if by == "topic" else None)


def train(examples: Examples, recipe: Recipe, count: int | None, by: FoldsBy) -> Training:
    everyone = np.arange(len(examples.batch.queries))
    quality = cross_validate(examples, recipe, count, by) if count else None
    rows = examples.training_rows(everyone, recipe.seed)
    if not len(rows.pairs):
        raise InputError(
            "no query has candidates that differ in their labels, so there is nothing to learn; "
            "check that the labels name this collection's questions"
        )
    splits = held_out_splits(examples, everyone, recipe.seed)
    if not splits:
        log.warning(
            "Fewer than %d queries teach anything: the blend stays untrained.", FEWEST_QUERIES
        )
    rankers, trials = {}, []
    for role, columns in _roles(rows).items():
        # A free query has no given order to fall back on.
        rivals: Sequence[System] = ("bm25", "given") if role == "given" else ("bm25",)
        trial = run_trial(examples, [split.only(columns) for split in splits], recipe, rivals)
        rankers[role] = trial.fit(rows.only(columns), recipe)
        trials.append(trial)
    main, trial = next(iter(rankers.values())), trials[0]
    if quality is None:
        quality = trial.quality or _untrained_quality(examples, rows)
        tested = len(quality["untrained"])
        held_out = f"{tested:,} held-out queries" if splits else f"all {tested} queries"
    else:
        held_out = f"{len(everyone):,} queries in {count} folds by {by}"
    if examples.labelled.source == "clicks":
        held_out += ", judged by their position-corrected clicks"
    return Training(rankers, quality, held_out, trial.curve, importances(main, rows, examples))


def cross_validate(
    examples: Examples, recipe: Recipe, count: int, by: FoldsBy = "query"
) -> dict[str, pd.DataFrame]:
    """The whole of training, choices included, is repeated inside each fold."""
    scores: dict[str, list[pd.DataFrame]] = {"linear": [], "model": []}
    with progress("Cross-validating", count) as advance:
        for training, held_out in outer_folds(examples, count, by, recipe.seed):
            ranker = fit_on(examples, training, recipe)
            for name, quality in held_out_quality(examples, ranker, training, held_out).items():
                scores[name].append(quality)
            advance(1)
    ids = examples.query_ids
    return examples.baselines | {name: pd.concat(part).loc[ids] for name, part in scores.items()}


def outer_folds(
    examples: Examples, count: int | None, by: FoldsBy, seed: int
) -> list[tuple[Array, Array]]:
    """Without a count: the latest 30% of dated queries are held out, or else five folds."""
    family = examples.topic_family if by == "topic" else examples.family
    parts = None if count else by_date(examples.batch.queries, family, 0.3)
    parts = parts or list(folds(family, count or 5, seed))
    if len(parts) < (count or 1) or not all(examples.informative[part].any() for part, _ in parts):
        raise InputError(f"there are too few labelled queries for {count or 5} folds")
    return parts


def fit_on(examples: Examples, queries: Array, recipe: Recipe) -> Ranker:
    """The ranker that training on these queries alone would save."""
    rows = examples.training_rows(queries, recipe.seed)
    columns = rows.varying()
    splits = [split.only(columns) for split in held_out_splits(examples, queries, recipe.seed)]
    return run_trial(examples, splits, recipe, ("bm25", "given")).fit(rows.only(columns), recipe)


def held_out_quality(
    examples: Examples, ranker: Ranker, training: Array, held_out: Array
) -> dict[str, pd.DataFrame]:
    rows = examples.held_out_rows(training, held_out).named(ranker.columns)
    scores = {"linear": ranker.linear.score(rows.matrix), "model": ranker.score(rows.matrix)}
    quality = {name: examples.quality(rows.pairs, score) for name, score in scores.items()}
    quality["model"] = examples.baselines.get(ranker.system, quality["model"])
    return {name: frame.iloc[held_out] for name, frame in quality.items()}


def _roles(rows: Rows) -> dict[str, Array]:
    """The columns of each ranker, the fullest first."""
    columns = rows.varying()
    free = np.array([column for column in columns if not rows.features[column].needs], int)
    if not len(free):
        raise InputError("no chosen feature varies among a free query's candidates; add `bm25`")
    is_given = rows.labelled.batch.ranks is not None and rows.labelled.source != "clicks"
    return (
        {"given": columns, "free": free} if is_given or len(free) < len(columns) else {"free": free}
    )


def _untrained_quality(examples: Examples, rows: Rows) -> dict[str, pd.DataFrame]:
    everyone = np.arange(len(examples.batch.queries))
    every = examples.held_out_rows(everyone[:0], everyone)
    blend = examples.quality(every.pairs, untrained(rows).score(every.matrix))
    return {**examples.baselines, "untrained": blend}


def importances(ranker: Ranker, rows: Rows, examples: Examples) -> pd.DataFrame:
    groups = {feature.name: group for group, feature in examples.columns}
    sample = rows.sample(3_000, np.random.default_rng(0)).named(ranker.columns)
    shifts = np.abs(sample.centred(ranker.contributions(sample.matrix))).mean(axis=0)
    table = pd.DataFrame({"feature": ranker.columns, "importance": shifts})
    table.insert(0, "group", table["feature"].map(groups))
    return table.sort_values("importance", ascending=False, ignore_index=True)
