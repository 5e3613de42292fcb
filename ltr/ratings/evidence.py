"""The evidence for ratings in an indexed collection and its labels. Questions are its docs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.index.scoring.search import score
from ltr.ratings.community import Community, Crowds
from ltr.ratings.items import Responses, discriminations
from ltr.ratings.rasch import fit_rasch
from ltr.ratings.threads import gather_threads, seconds
from ltr.ratings.trueskill import Games, TrueSkillSettings, play
from ltr.storage import Array, Arrays

_NEIGHBOURS = 3
_EXAMINED = 40
_FIRST_PAGE = 10
_SOLVED = {"solved": 1.0, "open": 0.0, "voting": 0.0}


@dataclass(frozen=True)
class Contests:
    """One entry for each shown (query, question): each query's together, in the order listed."""

    query: Array
    question: Array
    gain: Array
    questions: int

    def placebo(self, random: np.random.Generator) -> "Contests":
        """The same lists, with each one's gains shuffled."""
        return replace(self, gain=self.gain[np.argsort(self.query + random.random(len(self.gain)))])

    def games(self) -> Games:
        """Neighbours in a list play, and the higher gain wins.

        Neighbours match the query about equally well and are seen about equally often, so the
        result says something of the question itself. The pairing does not look at the gains.
        """
        first = np.concatenate([self._unequal(gap) for gap in range(1, _NEIGHBOURS + 1)], axis=1)
        upper, lower = first[:, np.argsort(first[0], kind="stable")]
        winner = np.where(self.gain[upper] > self.gain[lower], upper, lower)
        return Games(self.question[winner], self.question[upper + lower - winner], self.questions)

    def _unequal(self, gap: int) -> Array:
        query, question, gain = self.query, self.question, self.gain
        rivals = (query[:-gap] == query[gap:]) & (question[:-gap] != question[gap:])
        upper = np.flatnonzero(rivals & (gain[:-gap] != gain[gap:]))
        return np.stack([upper, upper + gap])

    @cached_property
    def relevant(self) -> Array:
        """Whether the gain is above its query's mean."""
        means = np.bincount(self.query, self.gain) / np.maximum(np.bincount(self.query), 1)
        return np.asarray(self.gain > means[self.query] + 1e-6)

    @cached_property
    def examined(self) -> Array:
        """The entries on which rankers are tested: each list's first relevant and other ones."""
        starts = np.searchsorted(self.query, np.arange(self.query.max(initial=0) + 1))[self.query]
        counted = np.cumsum(self.relevant) - self.relevant
        relevant_above = counted - counted[starts]
        others_above = np.arange(len(starts)) - starts - relevant_above
        early = np.where(self.relevant, relevant_above, others_above) < _EXAMINED
        return np.flatnonzero(early & (np.bincount(self.query, self.relevant) > 0)[self.query])

    def responses(self, scores: Array) -> tuple[Responses, Responses]:
        """Whether each ranker finds the relevant questions, and whether it rejects the others.

        `scores` has a row for each of `examined` and a column a ranker. A ranker that cannot
        tell a query's questions apart gives no response.
        """
        query, relevant = self.query[self.examined], self.relevant[self.examined]
        lists = pd.DataFrame(scores).groupby(query)
        places = lists.rank(ascending=False).to_numpy()
        answered = (lists.transform("max") > lists.transform("min")).to_numpy() & ~np.isnan(places)
        page = np.maximum(
            np.bincount(query, relevant), np.minimum(np.bincount(query) / 4, _FIRST_PAGE)
        )
        entry, ranker = np.nonzero(answered)
        correct = (places[entry, ranker] <= page[query[entry]]) == relevant[entry]
        question = self.question[self.examined][entry]
        responses = Responses(ranker, question, correct, scores.shape[1], self.questions)
        return responses.where(relevant[entry]), responses.where(~relevant[entry])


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


@dataclass(frozen=True)
class Shown:
    """The (query, question) pairs that someone saw or judged, as contests among `docs`."""

    index: Index
    bags: Sequence[tuple[Array, Array]]  # Each query's terms and their weights.
    docs: Array
    contests: Contests

    def appeal(self, settings: TrueSkillSettings) -> Arrays:
        """TrueSkill's columns for `docs`."""
        return play(self.contests.games(), settings)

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
