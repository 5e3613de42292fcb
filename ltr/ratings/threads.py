"""Who asked and who answered each question, and the games and responses that this gives."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ltr.ratings.items import Responses
from ltr.ratings.trueskill import Games
from ltr.storage import Array

# No author, and Stack Exchange's Community account, which owns many people's posts.
_NOBODY = ["", "-1"]


@dataclass(frozen=True)
class Threads:
    """People are numbered: the users in `user_ids`, then one person for each unsigned post."""

    user_ids: pd.Index
    people: int
    asker: Array  # By question.
    turn: Array  # By question: its position when the questions are sorted by date.
    dated: bool
    # One entry for each answerer of each question, in the order of the questions' turns.
    question: Array
    author: Array
    accepted: Array
    votes: Array

    @property
    def questions(self) -> int:
        return len(self.asker)

    def winners(self) -> Array:
        """By question, the accepted answerer, or -1."""
        winner = np.full(self.questions, -1, np.int32)
        winner[self.question[self.accepted]] = self.author[self.accepted]
        return winner

    def games(self) -> Games:
        """The games of the threads with an accepted answer. Questions are numbered after people.

        The question beats its asker. The accepted answerer beats the question, the asker and
        each other answerer.
        """
        winner = self.winners()
        decided = self.question[self.accepted]
        best, asker, itself = winner[decided], self.asker[decided], decided + self.people
        beaten = (winner[self.question] >= 0) & (self.author != self.asker[self.question])
        rivals = self.question[beaten]
        winners = np.concatenate([itself, best, best, winner[rivals]])
        losers = np.concatenate([asker, itself, asker, self.author[beaten]])
        order = np.argsort(self.turn[np.concatenate([*[decided] * 3, rivals])], kind="stable")
        order = order[(winners != losers)[order]]
        return Games(winners[order], losers[order], self.people + self.questions)

    def vote_threshold(self) -> float:
        """Sites vote on different scales, so the default is what a tenth of answers exceed."""
        return float(self._vote_levels([0.9])[0])

    def _vote_levels(self, shares: list[float]) -> Array:
        known = self.votes[~np.isnan(self.votes)]
        return np.unique(np.quantile(known, shares, method="lower") if len(known) else np.inf)

    def further_marks(self) -> list[Array]:
        """Other standards of a right answer (accepted; fewer votes), to tell average ones apart."""
        marks = [self.votes > level for level in self._vote_levels([0.05, 0.25, 0.5, 0.75])]
        marks = [mark for mark in marks if mark.any()]
        return [self.accepted, *marks] if marks and self.accepted.any() else marks

    def responses(self, vote_threshold: float | None = None) -> Responses:
        """An answer is right if it was accepted, or has more votes than the threshold."""
        threshold = self.vote_threshold() if vote_threshold is None else vote_threshold
        correct = self.accepted | (self.votes > threshold)
        return Responses(self.author, self.question, correct, self.people, self.questions)

    def acclaim(self) -> Responses:
        """Each thread's most voted answer, scored by its percentile in votes among those."""
        most = np.full(self.questions, np.nan, np.float32)
        np.fmax.at(most, self.question, self.votes)
        top = _first_only(self.votes == most[self.question], self.question)
        shares = (pd.Series(self.votes[top]).rank().to_numpy() - 0.5) / top.sum()
        return Responses(self.author[top], self.question[top], shares, self.people, self.questions)

    def recency(self, half_life: float) -> Array:
        """A weight for each answer, 1 on average, that halves over this share of the threads."""
        if not (self.dated and len(self.question)):
            return np.ones(len(self.question))
        turns = self.turn[self.question]
        weights = np.exp2((turns - turns.max()) / (self.questions * half_life))
        return np.asarray(weights / weights.mean())

    def shuffled(self, random: np.random.Generator) -> "Threads":
        """Each thread keeps its acceptance and its votes, but they go to random answerers of it."""
        order = np.lexsort((random.random(len(self.author)), self.turn[self.question]))
        return replace(self, accepted=self.accepted[order], votes=self.votes[order])

    def placebo(self, random: np.random.Generator) -> "Threads":
        """The same people in the same threads, with winners and votes drawn at random."""
        return replace(self.shuffled(random), votes=random.permutation(self.votes))


def gather_threads(
    asker_ids: pd.Series, asked_at: Array, answers: pd.DataFrame, question: Array
) -> Threads:
    """`question` numbers each answer's question, -1 if unknown; `asked_at` may hold NaN."""
    names = pd.concat([asker_ids, answers["user_id"]], ignore_index=True)
    person, user_ids = pd.factorize(names.mask(names.isin(_NOBODY)))
    unsigned = np.flatnonzero(person < 0)
    person[unsigned] = len(user_ids) + np.arange(len(unsigned))
    asker, author = np.split(person.astype(np.int32), [len(asker_ids)])
    people = len(user_ids) + len(unsigned)

    rows = np.flatnonzero(question >= 0)
    first_answer = np.full(len(asked_at), np.nan)
    np.fmin.at(first_answer, question[rows], seconds(answers["created_at"])[rows])
    began = np.where(np.isnan(asked_at), first_answer, asked_at)
    turn = np.empty(len(began), np.int32)
    turn[np.argsort(began, kind="stable")] = np.arange(len(began))  # Undated threads come last.
    rows = rows[np.argsort(turn[question[rows]], kind="stable")]
    question, author = question[rows], author[rows]
    # Someone who answers a question twice counts once, with the best that their answers achieved.
    outcomes = answers[["accepted", "score"]].take(rows).astype({"accepted": bool, "score": "f4"})
    best = outcomes.groupby(question.astype(np.int64) * people + author, sort=False).max()
    question, author = (part.astype(np.int32) for part in np.divmod(best.index.to_numpy(), people))
    accepted, votes = _first_only(best["accepted"].to_numpy(), question), best["score"].to_numpy()
    dated = not np.isnan(began).all()
    return Threads(user_ids, people, asker, turn, dated, question, author, accepted, votes)


def seconds(dates: pd.Series) -> Array:
    """Unix time, NaN where unknown."""
    return np.asarray((dates - pd.Timestamp(0)).dt.total_seconds(), np.float64)


def _first_only(marked: Array, question: Array) -> Array:
    """A thread has one winner, even where a table marks several answers."""
    rows = np.flatnonzero(marked)
    first = np.zeros(len(marked), bool)
    first[rows[np.diff(question[rows], prepend=-1) != 0]] = True
    return first
