"""Labels as evidence: games between the questions of one list, and a test for simple rankers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.ratings.responses import Responses
from ltr.ratings.trueskill import Games
from ltr.storage import Array

_NEIGHBOURS = 3
_EXAMINED = 40
_FIRST_PAGE = 10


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
