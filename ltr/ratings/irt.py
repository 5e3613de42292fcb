"""Item response theory: 1PL, 2PL and 3PL fits of sparse responses, with standard errors."""

from dataclasses import astuple, dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.ratings.birnbaum import alternate
from ltr.ratings.items import (
    ItemModel,
    Model,
    Trials,
    log_likelihoods,
    slope_and_information,
    starting_items,
)
from ltr.ratings.marginal import MarginalLikelihood
from ltr.ratings.responses import Responses
from ltr.storage import Array

# With more items, their joint information matrix is too large; each item's own is used instead.
_MOST_ITEMS_JOINTLY = 600
_FLATTEST_SLOPE = 1e-3
_LEAST_INFORMATION = 1e-6


@dataclass(frozen=True)
class IrtSettings:
    model: Model = "2pl"
    method: Literal["marginal", "birnbaum"] = "marginal"
    prior: Literal["weak", "none"] = "weak"

    def __post_init__(self) -> None:
        for name, choices in (
            ("model", ("1pl", "2pl", "3pl")),
            ("method", ("marginal", "birnbaum")),
            ("prior", ("weak", "none")),
        ):
            if getattr(self, name) not in choices:
                raise InputError(f"no IRT {name} {getattr(self, name)!r}; use {', '.join(choices)}")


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
