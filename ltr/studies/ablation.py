"""What each feature group adds to a ranking, and where the ratings' gain comes from."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.features.group import Feature
from ltr.features.matrix import FeatureSet, chunks_of
from ltr.features.ratings import IrtGroup, RatingGroup, TrueSkillGroup
from ltr.index.writing.edits import current_answers
from ltr.learn.dataset import RankingDataset
from ltr.learn.learners import BUILT_IN
from ltr.learn.pipeline import Pipeline
from ltr.learn.recipe import Recipe
from ltr.learn.splits import FoldsBy, outer_folds, split
from ltr.offline.significance import mean_interval
from ltr.parallel import map_tasks
from ltr.progress import progress
from ltr.ratings.community import Community
from ltr.ratings.evidence import SiteRecord
from ltr.ratings.threads import Threads
from ltr.storage import Array

TEXT = {"bm25", "letor", "lexical", "proximity", "feedback", "translation", "latent"}
TEXT |= {"vectors", "semantic"}
COUNTS = {"question", "popularity"}
RATINGS = {"trueskill", "irt"}

# The steps from text alone to the real ratings. Their gains add up to the ratings' gain.
TOOK_PART, VOTES, ANSWERED = "placebo ratings", "votes on the thread", "getting answered"
LABELS, WHO_WON = "other queries' labels", "who won"

# Every fit gets this many trees, so that no difference is the luck of early stopping.
_TREES = 30
_MOST_ROWS_SIDE_BY_SIDE = 500_000  # Fits that run together each hold a copy of their rows.

# A group's name, and whether these of its columns are ratings that come from labels.
ColumnSet = tuple[str, bool]
System = frozenset[ColumnSet]
PLACEBO, SHUFFLED = "placebo_", "shuffled_"


class _Addition(NamedTuple):
    added: str
    to: str
    with_it: System
    without_it: System


def ablate(
    dataset: RankingDataset,
    recipe: Recipe,
    folds: int | None,
    by: FoldsBy,
    groups: Collection[str] = (),
) -> pd.DataFrame:
    """nDCG@10 with and without each addition, and the 95% interval of the gain over queries."""
    blocks = [_block(*column) for column in dataset.columns]
    present = list(dict.fromkeys(group for group, _ in blocks if group not in STAND_INS))
    if unknown := set(groups) - set(present):
        raise InputError(f"{min(unknown)!r} is not among the groups: {', '.join(present)}")
    additions = _additions(set(blocks), [g for g in present if g in (groups or present)])
    systems = dict.fromkeys(system for addition in additions for system in addition[2:])
    ndcgs = _cross_validated(dataset, recipe, outer_folds(dataset, folds, by, recipe.seed), systems)
    table = []
    for added, to, with_it, without_it in additions:
        gains = np.subtract(ndcgs[with_it], ndcgs[without_it])
        means = np.mean(ndcgs[with_it]), np.mean(ndcgs[without_it])
        table.append((added, to, *means, gains.mean(), *mean_interval(gains)))
    return pd.DataFrame(table, columns=["added", "to", "with", "without", "gain", "low", "high"])


def ablate_with_placebo(
    pipeline: Pipeline, folds: int | None, by: FoldsBy, groups: Collection[str] = ()
) -> pd.DataFrame:
    """As `ablate`, with the steps of the ratings' gain, and with each group's cost."""
    real, recipe = pipeline.features, pipeline.recipe
    ratings = sorted(RATINGS & set(real.states)) if RATINGS & set(groups or RATINGS) else []
    answers = current_answers(pipeline.index, pipeline.data.answers())
    has_winners = SiteRecord(pipeline.index, answers).has_outcomes
    names = [kind + name for kind in [PLACEBO] + [SHUFFLED] * has_winners for name in ratings]
    stand_ins = [STAND_INS[name](pipeline.index, recipe.seed) for name in names]
    states = FeatureSet.prepare(stand_ins, pipeline.data).states
    features = FeatureSet([*real.groups, *stand_ins], {**real.states, **states})
    dataset = pipeline.dataset_with(features)
    table = ablate(dataset, recipe, folds, by, groups)
    costs = _microseconds_a_pair(real.learn(dataset.labelled), dataset.labelled.batch)
    return table.assign(microseconds=table["added"].map(costs))


def verdict(table: pd.DataFrame) -> str:
    """An ablation's result in one sentence: on the ratings if it studied them, else on groups."""
    rows = table.drop_duplicates("added").set_index("added")

    def gain(added: str) -> str:
        return f"{rows['gain'][added]:+.3f}"

    if LABELS not in rows.index:
        groups = rows[(rows["to"] == "all the rest") & (rows["low"] > 0)]
        helpful = ", ".join(f"{group} ({gain(group)})" for group in groups.index)
        return f"Groups that add more to nDCG@10 than chance would: {helpful or 'none'}."
    names = {TOOK_PART: "who took part", VOTES: "how much a thread was voted on"}
    steps = [step for step in (TOOK_PART, VOTES, ANSWERED, LABELS, WHO_WON) if step in rows.index]
    sources = ", ".join(f"{gain(step)} from {names.get(step, step)}" for step in steps)
    if WHO_WON not in rows.index:
        skill = "the data names no winners, so none of it is skill"
    elif rows["low"][WHO_WON] > 0:
        skill = "so answerers' skill does help"
    else:
        skill = "so no gain from answerers' skill is shown"
    return f"The ratings add {gain('ratings')} to the nDCG@10 of text alone: {sources}; {skill}."


def _block(group: str, feature: Feature) -> ColumnSet:
    is_rating = group in RATINGS or group in STAND_INS
    return group, is_rating and feature.min_weight is not None


def _additions(blocks: set[ColumnSet], wanted: list[str]) -> list[_Addition]:
    def of(groups: Collection[str]) -> System:
        return frozenset(block for block in blocks if block[0] in groups)

    def rated(kind: str, *, from_labels: bool) -> System:
        return frozenset({(kind + group, from_labels) for group in RATINGS} & blocks)

    real = frozenset(blocks - of(STAND_INS))
    rows = [_Addition(group, "all the rest", real, real - of([group])) for group in wanted]
    text, ratings, counts = of(TEXT), of(RATINGS), of(COUNTS)
    if not (text and RATINGS & set(wanted)):
        return rows
    rows.append(_Addition("ratings", "text", text | ratings, text))
    site, labels = rated("", from_labels=False), rated("", from_labels=True)
    shuffled = rated(SHUFFLED, from_labels=False)
    random_labels = rated(PLACEBO, from_labels=True)
    steps = {
        TOOK_PART: rated(PLACEBO, from_labels=False) | random_labels,
        VOTES if shuffled else ANSWERED: (shuffled or site) | random_labels,
        LABELS: (shuffled or site) | labels,
    } | ({WHO_WON: ratings} if shuffled else {})
    before, to = text, "text"
    for added, step in steps.items() if random_labels else ():
        rows.append(_Addition(added, to, text | step, before))
        before, to = text | step, "the row above"
    if counts:
        rows += [
            _Addition("views and counts", "text", text | counts, text),
            _Addition("ratings", "text, views and counts", text | counts | ratings, text | counts),
        ]
    return rows


def _cross_validated(
    dataset: RankingDataset,
    recipe: Recipe,
    parts: Sequence[tuple[Array, Array]],
    systems: Collection[System],
) -> dict[System, list[float]]:
    """Each system's nDCG@10 on every held-out query."""
    blocks = [_block(*column) for column in dataset.columns]
    # A stand-in takes the place of its real column, so that order adds no noise to a comparison.
    names = pd.Series(dataset.names).str.replace(f"^({PLACEBO}|{SHUFFLED})", "", regex=True)
    places = pd.factorize(names)[0]

    def fits() -> Iterator[tuple[list[System], RankingDataset, RankingDataset]]:
        for training, held_out in parts:
            rows, tested = split(dataset, training, held_out, recipe.seed)
            usable = sorted(rows.learnable(), key=places.__getitem__)
            # Systems that differ only in columns that the data cannot give share one fit.
            sharing = defaultdict(list)
            for system in systems:
                sharing[tuple(c for c in usable if blocks[c] in system)].append(system)
            for columns, alike in sharing.items():
                chosen = np.array(columns, int)
                yield alike, rows.only(chosen), tested.only(chosen)

    def run(fit: tuple[list[System], RankingDataset, RankingDataset]) -> tuple[Any, list[float]]:
        alike, rows, tested = fit
        scores = np.zeros(len(tested.pairs))
        if rows.features:
            learner = recipe.make_learner(recipe.system or "lambdamart", _TREES)
            learner.fit(rows)
            scores = learner.score(tested.matrix)
        return alike, tested.quality(scores)["ndcg@10"].tolist()

    # A user's learner may not be safe on threads.
    is_shared = recipe.system in (None, *BUILT_IN) and len(dataset.pairs) <= _MOST_ROWS_SIDE_BY_SIDE
    ndcgs: dict[System, list[float]] = {system: [] for system in systems}
    with progress("Ablating", len(parts) * len(systems)) as advance:
        for alike, values in (map_tasks if is_shared else map)(run, fits()):
            for system in alike:
                ndcgs[system] += values
            advance(len(alike))
    return ndcgs


def _microseconds_a_pair(features: FeatureSet, batch: Batch) -> dict[str, float]:
    """What each group costs at ranking time, on one core."""
    sample, costs = chunks_of(batch)[0], {}
    part = batch.take(sample)
    features.compute(batch.take(sample[:1]))
    for group in features.groups:
        start = time.thread_time()
        group.compute(part, features.states[group.name])
        costs[group.name] = 1e6 * (time.thread_time() - start) / max(len(part.docs), 1)
    return costs


class _Placebo(RatingGroup):
    """The same people and questions take part, but all outcomes and labels are random."""

    @classmethod
    def features(cls) -> list[Feature]:
        return [replace(f, name=PLACEBO + f.name) for f in super().features()]


class _Shuffled(RatingGroup):
    """Each thread keeps its votes and its acceptance, but who won them is random."""

    learns_from_labels = False

    @classmethod
    def features(cls) -> list[Feature]:
        return [replace(f, name=SHUFFLED + f.name) for f in super().features()]

    def _rate(self, community: Community) -> list[Array]:
        assert isinstance(community, Threads)
        return self._site_columns(community.shuffled(np.random.default_rng(self.placebo_seed)))


class _PlaceboTrueSkill(_Placebo, TrueSkillGroup):
    name = PLACEBO + TrueSkillGroup.name


class _PlaceboIrt(_Placebo, IrtGroup):
    name = PLACEBO + IrtGroup.name


class _ShuffledTrueSkill(_Shuffled, TrueSkillGroup):
    name = SHUFFLED + TrueSkillGroup.name


class _ShuffledIrt(_Shuffled, IrtGroup):
    name = SHUFFLED + IrtGroup.name


STAND_INS: dict[str, type[RatingGroup]] = {
    group.name: group
    for group in (_PlaceboTrueSkill, _PlaceboIrt, _ShuffledTrueSkill, _ShuffledIrt)
}
