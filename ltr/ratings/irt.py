"""Item response theory: 1PL, 2PL and 3PL fits of a table of responses, with standard errors."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ltr.data.tables.reader import read_table
from ltr.errors import InputError
from ltr.progress import log
from ltr.public import as_frame, notebook_html, public
from ltr.ratings.items import (
    IrtModel,
    ItemModel,
    Responses,
    Trials,
    log_likelihoods,
    slope_and_information,
    starting_items,
)
from ltr.ratings.marginal import MarginalLikelihood, alternate
from ltr.storage import Array

# With more items, their joint information matrix is too large; each item's own is used instead.
_MOST_ITEMS_JOINTLY = 600
_FLATTEST_SLOPE = 1e-3
_LEAST_INFORMATION = 1e-6
_WORDS = {
    **dict.fromkeys(["true", "○", "〇"], 1.0),
    **dict.fromkeys(["false", "×", "✕"], 0.0),
    **dict.fromkeys(["", ".", "na", "n/a", "nan", "null"], np.nan),
}
_NOT_A_RESPONSE = -1.0
_PEOPLE = {"respondent", "user", "person", "subject", "student", "examinee", "model", "classifier"}
_ITEMS = {"item", "question", "instance", "task"}
_OUTCOMES = {"response", "resp", "correct", "is_correct", "right", "score", "value", "outcome"}


@public
@dataclass(frozen=True)
class IrtSettings:
    """How `fit_irt` fits.

    model: `1pl` has one slope for all items, `2pl` a slope for each, and `3pl` also guessing.
    method: `marginal` maximum likelihood, or `birnbaum` for Birnbaum's alternation.
    prior: `weak` normal priors on the items, or `none` for bounds alone.
    """

    model: IrtModel = "2pl"
    method: Literal["marginal", "birnbaum"] = "marginal"
    prior: Literal["weak", "none"] = "weak"


@dataclass(frozen=True)
class IrtFit:
    settings: IrtSettings
    items: pd.DataFrame  # item, a, b, c, a_se, b_se, c_se, responses, share_right
    respondents: pd.DataFrame  # respondent, ability, ability_se, responses, share_right
    log_likelihood: float  # Marginal, or for Birnbaum's method joint; the prior is not in it.

    @property
    def summary(self) -> str:
        model, method, prior = astuple(self.settings)
        how = "marginal maximum likelihood" if method == "marginal" else "Birnbaum's alternation"
        return (
            f"{model.upper()} by {how}, prior {prior}: {len(self.items):,} items, "
            f"{len(self.respondents):,} respondents, log-likelihood {self.log_likelihood:.3f}"
        )

    def _repr_html_(self) -> str:
        return notebook_html(self.summary, self.items)

    def curves(self) -> Array:
        """The items as `ltr.ratings.items` takes them."""
        a, b, c = self.items[["a", "b", "c"]].to_numpy().T
        return np.column_stack([a, -a * b, c])


def fit_responses(responses: Responses, settings: IrtSettings | None = None) -> IrtFit:
    """Fit numbered responses. Items and respondents are named by their numbers."""
    settings = settings or IrtSettings()
    if len(responses.item) == 0:
        raise InputError("there are no responses to fit")
    model = ItemModel(settings.model)
    if settings.prior == "none":
        model = replace(model, spread=(np.inf,) * 3)
    items = starting_items(responses)
    # Guessing and a negative slope can mimic each other, so the 3PL starts from the 2PL's signs.
    stages = [replace(model, name="2pl"), model] if model.name == "3pl" else [model]

    if settings.method == "marginal":
        for stage in stages:
            marginal = MarginalLikelihood(responses, stage)
            items = marginal.maximise(items)
        items = marginal.standardised(items)
        posterior, likelihood = marginal.posterior(items)
        abilities, errors = marginal.abilities(items)
        trials = marginal.expected_trials(posterior)
    else:
        for stage in stages:
            items, abilities, errors = alternate(MarginalLikelihood(responses, stage), items)
        trials = Trials.of(responses, abilities)
        likelihood = float(log_likelihoods(items, trials).sum())

    if settings.method == "marginal" and responses.items <= _MOST_ITEMS_JOINTLY:
        covariances = _joint_covariances(marginal.information(items, posterior), items, model)
    else:
        covariances = _own_covariances(slope_and_information(items, trials, model)[1], model)
    respondents = pd.DataFrame(
        {"respondent": np.arange(len(abilities)), "ability": abilities, "ability_se": errors}
    )
    return IrtFit(
        settings,
        _item_table(items, covariances).assign(**_tallies(*responses.item_counts())),
        respondents.assign(**_tallies(*responses.respondent_counts())),
        likelihood,
    )


def _inverse(information: Array) -> Array:
    """The covariance. What the data leave undetermined gets a huge variance, never below 0."""
    values, vectors = np.linalg.eigh(information)
    scaled = vectors / np.maximum(np.abs(values), _LEAST_INFORMATION)[..., None, :]
    return np.asarray(scaled @ vectors.swapaxes(-1, -2))


def _joint_covariances(information: Array, items: Array, model: ItemModel) -> Array:
    """Each item's block of the inverse of the whole information matrix."""
    slots = np.arange(len(information)).reshape(len(items), model.width)
    if model.name == "1pl":
        slots[:, 0] = 0
    distinct, slots = np.unique(slots, return_inverse=True)
    shared = np.zeros((len(distinct),) * 2)
    np.add.at(shared, (slots.reshape(-1, 1), slots.reshape(1, -1)), information)
    return np.asarray(_inverse(shared)[slots[:, :, None], slots[:, None, :]])


def _own_covariances(information: Array, model: ItemModel) -> Array:
    if model.name == "1pl":  # Every other item also informs the common slope.
        about_slope = information[:, 0, 0] - information[:, 0, 1] ** 2 / information[:, 1, 1]
        information[:, 0, 0] += about_slope.sum() - about_slope
    return _inverse(information)


def _item_table(items: Array, covariances: Array) -> pd.DataFrame:
    a, d, c = items.T
    a = np.copysign(np.maximum(np.abs(a), _FLATTEST_SLOPE), a)
    by_a_and_d = np.column_stack([d / a**2, -1 / a])  # The delta method, for b = −d/a.
    b_variance = np.einsum("ij,ijk,ik->i", by_a_and_d, covariances[:, :2, :2], by_a_and_d)
    return pd.DataFrame(
        {
            "item": np.arange(len(items)),
            "a": a,
            "b": -d / a,
            "c": c,
            "a_se": np.sqrt(covariances[:, 0, 0]),
            "b_se": np.sqrt(b_variance),
            "c_se": np.sqrt(covariances[:, 2, 2]) if covariances.shape[1] == 3 else 0.0,
        }
    )


def _tallies(tried: Array, right: Array) -> dict[str, Array]:
    return {"responses": tried, "share_right": right / np.where(tried > 0, tried, np.nan)}


@dataclass(frozen=True)
class ResponseColumns:
    """Which columns are which; those left as None are recognised. A long table has all three."""

    respondent: str | None = None
    item: str | None = None
    response: str | None = None


@public
def fit_irt(
    table: pd.DataFrame | Path | str,
    settings: IrtSettings | None = None,
    columns: ResponseColumns | None = None,
) -> IrtFit:
    """Fit an item response model. The result has the frames `items` and `respondents`.

    table: wide (a column for each item) or long (a row for each response). A response is 1 or 0,
        and a blank is no response.
    settings: an `IrtSettings`; by default the 2PL.
    columns: `ResponseColumns(respondent, item, response)`, where their names are not recognised.
    """
    table = as_frame(table, read_table, "the responses").rename(columns=str)
    columns = _recognised(table, columns or ResponseColumns())
    read = _wide if columns.item is None else _long
    responses, respondents, items = read(table, columns)
    fit = fit_responses(responses, settings)
    return replace(
        fit,
        items=fit.items.assign(item=items),
        respondents=fit.respondents.assign(respondent=respondents),
    )


def _values(cells: pd.DataFrame) -> Array:
    """1, 0, NaN for a blank, or `_NOT_A_RESPONSE`."""
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    words = pd.Series(distinct).astype(str).str.normalize("NFKC").str.strip().str.lower()
    numbers = pd.to_numeric(words, errors="coerce")
    meanings = numbers.where(numbers.isin([0, 1]), _NOT_A_RESPONSE)
    meanings = meanings.mask(words.isin(_WORDS), words.map(_WORDS))
    return np.append(meanings.to_numpy(float), np.nan)[codes].reshape(cells.shape)


def _checked_values(cells: pd.DataFrame) -> Array:
    values = _values(cells)
    if len(bad := np.argwhere(values == _NOT_A_RESPONSE)):
        row, column = bad[0]
        cell = str(cells.iat[row, column])[:40]
        raise InputError(
            f"row {row + 1}, column {cells.columns[column]!r}: {cell!r} is not a response; use 1, "
            "0 or a blank, and name id columns with `respondent` and `item`"
        )
    return values


def _recognised(table: pd.DataFrame, given: ResponseColumns) -> ResponseColumns:
    names = list(table.columns)
    if table.empty:
        raise InputError("there are no responses to fit")
    for name in (given.respondent, given.item, given.response):
        if name is not None and name not in names:
            raise InputError(f"no column {name!r} among {', '.join(names)[:200]!r}")
    # A column holds ids if most cells are not responses. One mistyped cell must not decide it.
    mostly_ids = (_values(table) == _NOT_A_RESPONSE).mean(axis=0) > 0.5
    ids = [name for name, is_id in zip(names, mostly_ids, strict=True) if is_id]
    item = given.item or _named(names, _ITEMS)
    respondent = given.respondent or _named(names, _PEOPLE | {"id"})
    if len(names) == 3 and len(ids) == 2:
        item = item or [name for name in ids if name != respondent][-1]
    respondent = respondent or next((name for name in ids if name != item), None)
    if item is None and given.response is None:
        return ResponseColumns(respondent)
    others = [name for name in names if name not in (respondent, item)]
    response = given.response or (others[0] if len(others) == 1 else _named(others, _OUTCOMES))
    if len({respondent, item, response} - {None}) < 3:
        raise InputError(
            "a long table needs three columns; name them with `respondent`, `item` and `response`"
        )
    return ResponseColumns(respondent, item, response)


def _named(names: Sequence[str], known: set[str]) -> str | None:
    spellings = known | {f"{name}{gap}id" for name in known for gap in ("", "_", " ")}
    return min(
        (n for n in names if n.lower() in spellings), key=lambda n: n.lower() == "id", default=None
    )


def _wide(table: pd.DataFrame, columns: ResponseColumns) -> tuple[Responses, pd.Index, pd.Index]:
    respondents = pd.RangeIndex(1, len(table) + 1).astype(str)
    if columns.respondent is not None:
        log.info("Respondents are named by the column %r.", columns.respondent)
        respondents = pd.Index(table[columns.respondent]).astype(str)
        table = table.drop(columns=columns.respondent)
    responses = Responses.from_matrix(_checked_values(table))
    if respondents.has_duplicates:
        raise InputError(
            f"the respondent {respondents[respondents.duplicated()][0]!r} has several rows; give "
            "each one row, or name a long table's columns with `respondent`, `item` and `response`"
        )
    return responses, respondents, table.columns


def _long(table: pd.DataFrame, columns: ResponseColumns) -> tuple[Responses, pd.Index, pd.Index]:
    log.info("A long table: %r responds to %r with %r.", *vars(columns).values())
    values = _checked_values(table[[columns.response]])[:, 0]
    ids = table[[columns.respondent, columns.item]].astype(str).fillna("")
    if (blank := (ids == "").any(axis=1)).any():
        raise InputError(f"row {blank.argmax() + 1}: its respondent or item is blank; fill it in")
    (respondent, respondents), (item, items) = (pd.factorize(ids[name]) for name in ids)
    given = ~np.isnan(values)
    if repeats := ids[given].duplicated().sum():
        log.warning("%d row(s) repeat a respondent and an item; each counts as a try.", repeats)
    responses = Responses(respondent, item, values > 0, len(respondents), len(items))
    return responses.where(given), respondents, items
