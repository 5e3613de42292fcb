"""What every multileaving method does: make lists, then credit their clicks."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from ltr.online.methods.pool import Rankings
from ltr.storage import Array

PAGE_LENGTH = 10


class Lists(NamedTuple):
    """The pages that were shown, with a row for each impression.

    `shown` holds the pool entry at each place, and `teams` the run that picked it. Both are padded
    with -1.
    """

    queries: Array
    shown: Array
    teams: Array


class Method(ABC):
    title: ClassVar[str]
    # Whether two runs are compared by who won each impression, not by how much.
    counts_wins: ClassVar[bool] = False
    # Whether clicks that ignore relevance favour no run, given runs that fill the page.
    unbiased: ClassVar[bool] = False
    fair_to_short_runs: ClassVar[bool] = False
    # The deepest rank that the method may draw from, if that is more than the length of the page.
    depth: ClassVar[int] = 0

    def __init__(self, rankings: Rankings, length: int) -> None:
        self.pool = rankings.pool(max(length, self.depth))
        self.rankings, self.length = rankings, length

    def blank_lists(self, queries: Array) -> Lists:
        shown, teams = np.full((2, len(queries), self.length), -1, np.int32)
        return Lists(queries, shown, teams)

    def make_lists(self, queries: Array, random: np.random.Generator) -> Lists:
        lists = self.blank_lists(queries)
        self._fill(lists, random)
        return lists

    def credit(self, lists: Lists, clicks: Array) -> Array:
        """Each run's credit for each impression; `clicks` is boolean, shaped as `lists.shown`."""
        credits = np.zeros((len(lists.queries), self.pool.ranks.shape[1]))
        self._credit(lists, clicks, credits)
        return credits

    @abstractmethod
    def _fill(self, lists: Lists, random: np.random.Generator) -> None: ...

    @abstractmethod
    def _credit(self, lists: Lists, clicks: Array, credits: Array) -> None: ...
