"""Simulated visits to the pages that one method mixes from a set of runs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ltr.clicks.users import Behaviour
from ltr.online.methods.method import Method
from ltr.online.simulation.traffic import Traffic
from ltr.storage import Array


@dataclass(frozen=True)
class Visits:
    method: Method
    behaviour: Behaviour
    traffic: Traffic
    random: np.random.Generator

    @classmethod
    def of(cls, method: Method, traffic: Traffic, random: np.random.Generator) -> "Visits":
        behaviour = traffic.behaviour(method.rankings, method.pool, method.length)
        return cls(method, behaviour, traffic, random)

    def among(self, runs: Array) -> "Visits":
        """The same users, on pages mixed from only these runs."""
        old = self.method
        new = type(old)(old.rankings.only(runs), old.length)
        before, after = (
            m.pool.queries * len(m.rankings.ids) + m.pool.questions for m in (old, new)
        )
        entries = pd.Index(before).get_indexer(pd.Index(after))
        return replace(self, method=new, behaviour=self.behaviour.of_pairs(entries))

    def credited(self, first: int, stop: int) -> tuple[Array, Array, int]:
        """The queries, credits and click count of the impressions from `first` up to `stop`."""
        lists = self.method.make_lists(self.traffic.draw(stop - first, self.random), self.random)
        clicks = self.behaviour.browse(lists.shown, self.random)
        return lists.queries, self.method.credit(lists, clicks), int(clicks.sum())
