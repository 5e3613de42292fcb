"""Question difficulty and user skill as ranking features: the groups `trueskill` and `irt`."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder
from ltr.features.batch import Batch, Labelled
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.question import batch_dates
from ltr.index.reader import Index
from ltr.index.writing.edits import current_answers
from ltr.ratings.community import Community, RatingSettings, mean_of, rate_by_irt, rate_by_trueskill
from ltr.ratings.evidence import Contests, Shown, SiteRecord
from ltr.ratings.rasch import DIFFICULTY_SPREAD, fit_rasch
from ltr.ratings.table import RatingTable, TextEstimator, as_of, take_snapshots
from ltr.ratings.threads import Threads
from ltr.storage import Array, Arrays

_SETTINGS = RatingSettings()
_ALWAYS_SNAPSHOTS = 100_000  # A larger collection takes snapshots only if its queries are dated.
_PERCENTILES = np.linspace(0, 1, 101)


class RatingGroup(FeatureGroup):
    """One table of ratings from the site's own record, and one from labels.

    With `placebo_seed`, who took part stays the same and every outcome is drawn at random.
    """

    learns_from_labels = True
    _spread: ClassVar[float]  # The uncertainty of a rating without evidence.
    _site_width: ClassVar[int]
    _label_width: ClassVar[int]

    def __init__(self, index: Index, placebo_seed: int | None = None) -> None:
        super().__init__(index)
        self.placebo_seed = placebo_seed
        estimator = TextEstimator(index)
        self._site = RatingTable(index, estimator, "site", self._site_width, self._spread)
        self._labels = RatingTable(index, estimator, "labels", self._label_width, self._spread)

    @abstractmethod
    def _site_columns(self, community: Community) -> list[Array]:
        """Each has a value for each question. The first is the difficulty, NaN without evidence."""

    @abstractmethod
    def _label_columns(self, shown: Shown) -> list[Array]:
        """A rating for which more is better, its uncertainty, then any that are 0 if unrated."""

    def _rate(self, community: Community) -> list[Array]:
        if self.placebo_seed is not None:
            community = community.placebo(np.random.default_rng(self.placebo_seed))
        return self._site_columns(community)

    def prepare(self, data: DataFolder) -> Arrays:
        record = SiteRecord(self.index, current_answers(self.index, data.answers()))
        columns = self._rate(record.community())
        state = self._site.save(np.arange(self.index.size), columns)
        if len(rated := columns[0][~np.isnan(columns[0])]):
            state["percentiles"] = np.quantile(rated, _PERCENTILES)
        if len(rated) and not np.isnan(record.last_date):
            state["last_date"] = np.array([record.last_date])
            if self.index.size <= _ALWAYS_SNAPSHOTS or _has_dated_queries(data):
                state |= take_snapshots(record, self._rate, self._spread)
        return state

    def learn(self, prepared: State, labelled: Labelled) -> Arrays:
        if labelled.source == "collection":  # Made-up queries say nothing of a question's appeal.
            return {}
        shown = shown_in(self.index, labelled, self.placebo_seed)
        return self._labels.save(shown.docs, self._label_columns(shown))

    def compute(self, batch: Batch, state: State) -> Array:
        words = batch.words(self.index)
        site, labels = (t.load(batch.docs, state, words) for t in (self._site, self._labels))
        dates = batch_dates(batch)
        if "last_date" in state and (early := dates <= state["last_date"][0]).any():
            keys = self.index.question_keys[batch.docs[early]]
            site[early] = as_of(dates[early], keys, state, self._site_width)
        # A label rating's uncertainty is left out: it would reveal which questions were judged.
        rating, others = labels[:, :1], labels[:, 2:]
        others[np.isnan(others)] = 0
        return np.hstack([site, rating, np.where(np.isnan(rating), np.nan, others)])

    def difficulty(self, docs: Array, state: State) -> Array:
        """For display: the share of rated questions that are easier; NaN if none is rated."""
        if "percentiles" not in state:
            return np.full(len(docs), np.nan)
        scale, own = state["percentiles"].astype(np.float32), self._site.load(docs, state)[:, 0]
        return (scale.searchsorted(own) + scale.searchsorted(own, "right")) / (2 * len(scale))


def _has_dated_queries(data: DataFolder) -> bool:
    queries = data.queries()
    return queries is not None and bool(queries["before"].notna().any())


def shown_in(index: Index, labelled: Labelled, placebo_seed: int | None = None) -> Shown:
    """The pairs of `labelled` whose label is known."""
    batch, known = labelled.batch, labelled.weights > 0
    question, docs = pd.factorize(batch.docs[known])
    contests = Contests(batch.query_of_pair[known], question, labelled.gains[known], len(docs))
    if placebo_seed is not None:
        contests = contests.placebo(np.random.default_rng(placebo_seed))
    return Shown(index, [query.bag for query in batch.queries], docs, contests)


def _of_best(values: Array, threads: Threads) -> Array:
    return np.append(values, np.nan)[threads.winners()]


def _of_answerers(values: Array, threads: Threads) -> Array:
    return mean_of(values[threads.author], threads.question, threads.questions)


class TrueSkillGroup(RatingGroup):
    name = "trueskill"
    _spread = _SETTINGS.trueskill.sigma
    _site_width = 10
    _label_width = 2

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("ts_difficulty", "the question's TrueSkill difficulty μ"),
            Feature("ts_difficulty_sigma", "the uncertainty σ of its TrueSkill difficulty"),
            Feature("ts_best", "skill μ of the accepted answerer, or of the category's answerers"),
            Feature("ts_best_sigma", "the uncertainty σ of the accepted answerer's skill"),
            Feature("ts_asker", "the asker's skill μ"),
            Feature("ts_asker_sigma", "the uncertainty σ of the asker's skill"),
            Feature("ts_answerers", "the answerers' mean skill μ"),
            Feature("ts_answerers_sigma", "the mean uncertainty σ of the answerers' skills"),
            Feature("ts_best_gap", "the accepted answerer's skill less the question's difficulty"),
            Feature("ts_asker_gap", "the question's difficulty less the asker's skill"),
            Feature(
                "ts_appeal",
                "how often other queries preferred it to its neighbours (TrueSkill)",
                direction=1,
                min_weight=0.0,
            ),
        ]

    def _site_columns(self, community: Community) -> list[Array]:
        people, questions = rate_by_trueskill(community, _SETTINGS)
        mu, sigma = people["mu"], people["sigma"]
        difficulty = _if_played(questions)
        own = [difficulty, questions["sigma"]]
        if not isinstance(community, Threads):
            return [*own, _if_played(people)[community.crowd]]
        best, asker = _of_best(mu, community), mu[community.asker]
        return [
            *own,
            *(best, _of_best(sigma, community)),
            *(asker, sigma[community.asker]),
            *(_of_answerers(mu, community), _of_answerers(sigma, community)),
            *(best - difficulty, difficulty - asker),
        ]

    def _label_columns(self, shown: Shown) -> list[Array]:
        appeal = shown.appeal(_SETTINGS.trueskill)
        return [_if_played(appeal), appeal["sigma"]]


def _if_played(skills: Arrays) -> Array:
    return np.where(skills["games"] > 0, skills["mu"], np.nan)


class IrtGroup(RatingGroup):
    name = "irt"
    _spread = DIFFICULTY_SPREAD
    _site_width = 9
    _label_width = 3

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("irt_difficulty", "the question's IRT difficulty (1PL)"),
            Feature("irt_difficulty_se", "the standard error of its IRT difficulty"),
            Feature("irt_answerers", "mean ability of the answerers, or of the category's"),
            Feature("irt_discrimination", "how well it tells able answerers from others (2PL)"),
            Feature("irt_best", "the accepted answerer's ability"),
            Feature("irt_asker", "the asker's ability as an answerer"),
            Feature("irt_asker_se", "the standard error of the asker's ability"),
            Feature("irt_gap", "the answerers' mean ability less the difficulty"),
            Feature("irt_acclaim", "how easily its best answer won votes, given the author"),
            Feature(
                "irt_easy_to_reject",
                "how surely simple rankers pass it over where it is irrelevant",
                direction=1,
                min_weight=0.0,
            ),
            Feature(
                "irt_hard_to_find",
                "the chance that simple rankers miss it where it is relevant",
                direction=1,
                min_weight=0.0,
            ),
        ]

    def _site_columns(self, community: Community) -> list[Array]:
        people, questions = rate_by_irt(community, _SETTINGS)
        ability, tried = people["irt_ability"], questions["responses"] > 0
        difficulty = np.where(tried, questions["irt_difficulty"], np.nan)
        own = [difficulty, questions["irt_difficulty_se"]]
        if not isinstance(community, Threads):
            return [*own, np.where(tried, ability[community.crowd], np.nan)]
        answerers = _of_answerers(ability, community)
        return [
            *own,
            *(answerers, questions["irt_discrimination"], _of_best(ability, community)),
            *(ability[community.asker], people["irt_ability_se"][community.asker]),
            *(answerers - difficulty, _acclaim(community)),
        ]

    def _label_columns(self, shown: Shown) -> list[Array]:
        hardness = shown.hardness()
        missed = 1 / (1 + np.exp(-hardness["hard_to_find"]))
        return [-hardness["hard_to_reject"], hardness["hard_to_reject_se"], missed]


def _acclaim(threads: Threads) -> Array:
    responses = threads.acclaim()
    ease = np.full(threads.questions, np.nan)
    ease[responses.item] = -fit_rasch(responses).difficulty[responses.item]
    return ease
