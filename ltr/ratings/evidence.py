"""The evidence for ratings in an indexed collection and its labels. Questions are its docs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.index.scoring.search import score
from ltr.ratings.community import Community, skill_columns
from ltr.ratings.contests import Contests
from ltr.ratings.crowds import Crowds
from ltr.ratings.items import discriminations
from ltr.ratings.rasch import fit_rasch
from ltr.ratings.threads import gather_threads, seconds
from ltr.ratings.trueskill import TrueSkillSettings
from ltr.storage import Array, Arrays

_SOLVED = {"solved": 1.0, "open": 0.0, "voting": 0.0}


@dataclass(frozen=True)
class SiteRecord:
    """Who asked and answered a collection's questions, and when. Dates are Unix seconds."""

    index: Index
    answers: pd.DataFrame | None

    @cached_property
    def dates(self) -> Array:
        index = self.index
        return np.where(np.isnan(index.created_at), index.updated_at, index.created_at)

    @cached_property
    def last_date(self) -> float:
        """Of any question or answer; NaN if no question is dated."""
        asked = np.fmax.reduce(self.dates)
        return float(asked if np.isnan(asked) else np.nanmax(self._answer_dates, initial=asked))

    def before(self, date: float) -> Array:
        """The docs that were asked before `date`, oldest first."""
        docs = np.flatnonzero(self.dates < date)
        return docs[np.lexsort((self.index.id_order[docs], self.dates[docs]))]

    def community(self, before: float | None = None) -> Community:
        """Threads if any answers were accepted or voted on; otherwise each category's crowd.

        With a date, only the questions `before` it take part, in that order, without later answers.
        """
        index, answers = self.index, self.answers
        docs = np.arange(index.size) if before is None else self.before(before)
        answer_count = index.answer_count[docs]
        if answers is not None:
            places = np.full(index.size + 1, -1)  # The last entry is for unknown questions.
            places[docs] = np.arange(len(docs))
            questions = places[self._answered]
            is_late = self._answer_dates >= (np.inf if before is None else before)
            kept = (questions >= 0) & ~is_late
            if self.has_outcomes:
                askers = self._askers.iloc[docs]
                return gather_threads(askers, self.dates[docs], answers[kept], questions[kept])
            listed = np.bincount(questions[kept], minlength=len(docs))
            answer_count = np.where(np.isnan(answer_count), listed, answer_count)
        solved = np.array([_SOLVED.get(status, np.nan) for status in [*index.statuses, ""]])
        names = [f"answerers of {name}" for name in [*index.categories, "uncategorised questions"]]
        crowd, statuses = index.category_codes[docs] % len(names), index.status_codes[docs]
        return Crowds.of(names, crowd, self.dates[docs], answer_count, solved[statuses])

    @cached_property
    def has_outcomes(self) -> bool:
        answers = self.answers
        if answers is None:
            return False
        return bool(answers["accepted"].any() or answers["score"].nunique() > 1)

    @cached_property
    def _askers(self) -> pd.Series:
        return self.index.asker_ids()

    @cached_property
    def _answered(self) -> Array:
        return self.index.docs_of([] if self.answers is None else self.answers["question_id"])

    @cached_property
    def _answer_dates(self) -> Array:
        return np.empty(0) if self.answers is None else seconds(self.answers["created_at"])


def community_of(index: Index, answers: pd.DataFrame | None) -> Community:
    return SiteRecord(index, answers).community()


@dataclass(frozen=True)
class Shown:
    """The (query, question) pairs that someone saw or judged, as contests among `docs`."""

    index: Index
    bags: Sequence[tuple[Array, Array]]  # Each query's terms and their weights.
    docs: Array
    contests: Contests

    def appeal(self, settings: TrueSkillSettings) -> Arrays:
        """TrueSkill's columns for `docs`."""
        return skill_columns(self.contests.games(), settings)

    def hardness(self) -> Arrays:
        """For `docs`: how often simple rankers miss them if relevant, and rank them high if not."""
        columns = {}
        finding, rejecting = self.contests.responses(self._simple_rankers())
        for name, responses in (("find", finding), ("reject", rejecting)):
            fit = fit_rasch(responses)
            tried, _ = responses.item_counts()
            columns[f"hard_to_{name}"] = np.where(tried > 0, fit.difficulty, np.nan)
            columns[f"hard_to_{name}_se"] = fit.difficulty_error
            if name == "find":
                columns["find_discrimination"] = discriminations(responses, fit.ability)
                columns["responses"] = tried
        return columns

    def _simple_rankers(self) -> Array:
        """A column of scores for each ranker, and a row for each examined pair."""
        index, examined = self.index, self.contests.examined
        docs = self.docs[self.contests.question[examined]]
        ends = np.searchsorted(self.contests.query[examined], np.arange(1, len(self.bags)))
        lists = zip(self.bags, np.split(docs, ends), strict=False)
        bm25 = [score(index, *bag, listed) for bag, listed in lists if len(listed)]
        return np.column_stack(
            [
                -examined,  # The order in which the pairs were listed.
                np.concatenate([np.empty(0), *bm25]),
                -index.distinct[docs, 0],  # A short title.
                index.view_count[docs],
                index.answer_count[docs],
                np.fmax(index.created_at[docs], index.updated_at[docs]),
            ]
        )
