"""Without user ids: each question plays against its category's answerers, taken as one person."""

from dataclasses import dataclass, replace

import numpy as np

from ltr.ratings.responses import Responses
from ltr.ratings.trueskill import Games
from ltr.storage import Array

_ANSWERS_TO_REACH = (1, 3)


@dataclass(frozen=True)
class Crowds:
    """The answerers win by giving a question one answer, by giving it three, and by solving it."""

    names: list[str]
    crowd: Array  # By question: its position in `names`.
    order: Array  # The questions, oldest first.
    won: Array  # (questions, challenges): 1 where the answerers won, NaN where it is not known.

    @classmethod
    def of(
        cls, names: list[str], crowd: Array, dates: Array, answer_count: Array, solved: Array
    ) -> "Crowds":
        """`solved` is 1, 0 or NaN. A challenge that always ends the same way is left out."""
        reached = [np.heaviside(answer_count - count, 1) for count in _ANSWERS_TO_REACH]
        won = np.column_stack([*reached, solved]).astype(np.float32)
        telling = (won == 0).any(axis=0) & (won == 1).any(axis=0)
        return cls(names, crowd, np.argsort(dates, kind="stable"), won[:, telling])

    @property
    def people(self) -> int:
        return len(self.names)

    def responses(self) -> Responses:
        question, challenge = np.nonzero(~np.isnan(self.won))
        correct = self.won[question, challenge] > 0
        return Responses(self.crowd[question], question, correct, self.people, len(self.crowd))

    def games(self) -> Games:
        """Questions are numbered after the crowds."""
        played = replace(self, crowd=self.crowd[self.order], won=self.won[self.order]).responses()
        crowd, question = played.respondent, self.order[played.item] + self.people
        winners = np.where(played.correct, crowd, question)
        return Games(winners, crowd + question - winners, self.people + len(self.crowd))

    def placebo(self, random: np.random.Generator) -> "Crowds":
        """The same challenges, with their outcomes shuffled."""
        won = self.won.copy()
        for outcomes in won.T:
            known = ~np.isnan(outcomes)
            outcomes[known] = random.permutation(outcomes[known])
        return replace(self, won=won)
