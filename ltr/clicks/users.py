"""Simulated users. Each reads down the page, may overlook a result, clicks, and may then stop."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.clicks.attraction import group_attraction
from ltr.clicks.bias import BIAS_SHAPES, PositionModel, fit_position_model
from ltr.data.formats.clicklogs import click_frame
from ltr.errors import InputError
from ltr.offline.frames import PairLookup, conform_qrels
from ltr.public import public
from ltr.storage import Array

# The chances of a click and then of stopping, from the lowest grade up, on 3 and on 5 grades.
CASCADES: dict[tuple[str, int], tuple[list[float], list[float]]] = {
    ("perfect", 3): ([0, 0.5, 1], [0, 0, 0]),
    ("navigational", 3): ([0.05, 0.5, 0.95], [0.2, 0.5, 0.9]),
    ("informational", 3): ([0.4, 0.7, 0.9], [0.1, 0.3, 0.5]),
    ("openliveq", 3): ([0.01408, 0.08298, 0.23313], [0, 0.18068, 0.45304]),
    ("perfect", 5): ([0, 0.2, 0.4, 0.8, 1], [0, 0, 0, 0, 0]),
    ("navigational", 5): ([0.05, 0.3, 0.5, 0.7, 0.95], [0.2, 0.3, 0.5, 0.7, 0.9]),
    ("informational", 5): ([0.4, 0.6, 0.7, 0.8, 0.9], [0.1, 0.2, 0.3, 0.4, 0.5]),
    ("openliveq", 5): (
        [0.01408, 0.08298, 0.18536, 0.3626, 0.73394],
        [0, 0.18068, 0.38584, 0.60691, 0.69991],
    ),
}
USERS = ("perfect", "navigational", "informational", "openliveq", "position", "random", "fitted")
_RANDOM_CLICK = 0.5
# A fitted user's chances of clicking the lowest and the highest grade are these quantiles of the
# attractions in the log.
_FITTED_RANGE = (0.01, 0.99)
# A pair that the click log lacks was not shown by the engine, so it is likely below average.
_UNSEEN_QUANTILE = 0.25


@dataclass(frozen=True)
class Behaviour:
    """The chances that a user clicks and stops at each pair, and looks at each rank.

    `known` marks the pairs that have a judgment or a click rate.
    """

    click: Array
    stop: Array
    examination: Array
    known: Array
    stops_unclicked: bool

    def browse(self, shown: Array, random: np.random.Generator) -> Array:
        """Which places are clicked, for rows of pair numbers padded with -1."""
        clicks: Array = random.random(shown.shape) < self.click[shown] * self.examination
        if self.stop.any():
            stops = random.random(shown.shape) < self.stop[shown]
            stops &= clicks | self.stops_unclicked
            clicks[:, 1:] &= ~np.logical_or.accumulate(stops, axis=1)[:, :-1]
        clicks &= shown >= 0
        return clicks


@public
@dataclass(frozen=True, eq=False)
class User:
    """A simulated user, for `multileave` and `simulate_clicks`.

    name: `perfect`, `navigational`, `informational` or `openliveq`, who may stop after a click;
        `position` or `random`, whose attention falls with rank; or `fitted`.
    bias, bias_strength: attention falls as `power`, `exponential` or `logarithmic`, raised to
        this strength.
    fitted_to: the click log that the user `fitted` imitates.
    attraction, group: a click log. The user likes what its users clicked, or one demographic group
        of them, and ignores the judgments.
    stops_unclicked: the user may also leave without a click, as in some simulators.
    """

    name: str = "navigational"
    bias: str | None = None
    bias_strength: float | None = None
    fitted_to: pd.DataFrame | Path | str | None = None
    attraction: pd.DataFrame | Path | str | None = None
    group: str | None = None
    stops_unclicked: bool = False

    def __post_init__(self) -> None:
        if self.name not in USERS:
            raise InputError(f"{self.name!r} is not a simulated user; use {', '.join(USERS)}")
        if self.bias not in (None, *BIAS_SHAPES):
            raise InputError(f"{self.bias!r} is not a shape of bias; use {', '.join(BIAS_SHAPES)}")
        if not 0 <= (self.bias_strength or 0) < math.inf:
            raise InputError(f"a bias strength of {self.bias_strength} is impossible; try 0 to 3")
        if (self.name == "fitted") != (self.fitted_to is not None):
            raise InputError("the user `fitted` and a log to fit to go together; give both")
        if self.name == "fitted" and self._bias:
            raise InputError(
                "the user `fitted` has the bias of its log; leave out the bias options"
            )
        if self.group and self.attraction is None:
            raise InputError("`group` picks from click rates; give them as `attraction`")
        if self.name == "random" and self.attraction is not None:
            raise InputError("the user `random` ignores `attraction`; choose another user")

    def __str__(self) -> str:
        details = ["{} bias of strength {:g}".format(*self._bias)] if self._bias else []
        if self.attraction is not None:
            details.append(f"attraction from the click rates of {self.group or 'all users'}")
        return self.name + (f" ({'; '.join(details)})" if details else "")

    def queries(self, qrels: pd.DataFrame | None) -> "pd.Index[str]":
        """The queries that `qrels` judges, or those with click rates that the user follows."""
        queries: pd.Index[str] = pd.Index(self._opinions(qrels)["query_id"].unique())
        return queries

    def facing(self, pairs: pd.DataFrame, qrels: pd.DataFrame | None, length: int) -> Behaviour:
        """How the user treats `pairs` on a page of `length`. Not in `qrels` counts as grade 0."""
        opinions = self._opinions(qrels)
        queries, query_ids = pd.factorize(opinions["query_id"])
        rows = PairLookup(queries, opinions["question_id"]).find(
            query_ids.get_indexer(pd.Index(pairs["query_id"])), pairs["question_id"]
        )
        values = np.append(opinions["value"], np.nan)[rows]
        known = ~np.isnan(values)
        top_grade = 2.0 if qrels is None else float(qrels["grade"].astype(np.float64).max())
        clicks, stops = self._chances_by_grade(3 if top_grade <= 2 else 5)
        if self.attraction is None:
            relevance = np.nan_to_num(values) / (top_grade if top_grade > 0 else 1)
            click = np.interp(relevance, np.linspace(0, 1, len(clicks)), clicks)
        else:
            click = np.where(known, values, opinions["value"].quantile(_UNSEEN_QUANTILE))
        stop = np.interp(click, clicks, stops)
        return Behaviour(click, stop, self._examination(length), known, self.stops_unclicked)

    def _opinions(self, qrels: pd.DataFrame | None) -> pd.DataFrame:
        if self._taste is not None:
            return self._taste
        if qrels is None:
            raise InputError("simulated users need `qrels`, or click rates as `attraction`")
        return conform_qrels(qrels).rename(columns={"grade": "value"})

    def _chances_by_grade(self, grades: int) -> tuple[list[float], list[float]]:
        if self._model:
            return self._model.pairs["attraction"].quantile(_FITTED_RANGE).tolist(), [0, 0]
        if self.name == "random":
            return [_RANDOM_CLICK], [0]
        if self.name == "position":
            return CASCADES["navigational", grades][0], [0] * grades
        return CASCADES[self.name, grades]

    def _examination(self, length: int) -> Array:
        rank = np.arange(1, length + 1)
        if self._model:
            return self._model.examined(rank)
        shape, strength = self._bias or ("power", 0.0)
        return BIAS_SHAPES[shape](rank) ** strength

    @property
    def _bias(self) -> tuple[str, float] | None:
        if self.bias or self.bias_strength is not None or self.name in ("position", "random"):
            return self.bias or "power", 1.0 if self.bias_strength is None else self.bias_strength
        return None

    @cached_property
    def _model(self) -> PositionModel | None:
        return None if self.fitted_to is None else fit_position_model(click_frame(self.fitted_to))

    @cached_property
    def _taste(self) -> pd.DataFrame | None:
        if self.attraction is None:
            return None
        return group_attraction(click_frame(self.attraction), self.group).rename(
            columns={"attraction": "value"}
        )
