"""Birnbaum's alternation: fit items to abilities, then abilities to items, until both settle."""

import numpy as np

from ltr.progress import log, progress
from ltr.ratings.items import Trials, improve
from ltr.ratings.marginal import MarginalLikelihood
from ltr.storage import Array

_MAX_ROUNDS = 500
_TOLERANCE = 2e-3
_SHORT_TEST = 50


def alternate(marginal: MarginalLikelihood, items: Array) -> tuple[Array, Array, Array]:
    """Items, abilities and the abilities' standard errors.

    Abilities are posterior means, which are finite for a perfect score too. The likelihood fixes
    no scale, so they are standardised in each round; their uncertainty counts as variance.
    """
    tried, _ = marginal.responses.respondent_counts()
    responded = tried > 0
    if np.median(tried[responded]) < _SHORT_TEST:
        log.warning("With few responses a person, Birnbaum's method overstates the slopes.")
    with progress("Fitting items") as advance:
        for _ in range(_MAX_ROUNDS):
            abilities, errors = marginal.abilities(items)
            spread = np.sqrt(abilities[responded].var() + np.mean(errors[responded] ** 2))
            abilities = responded * (abilities - abilities[responded].mean()) / spread
            before, items = (
                items,
                improve(items, Trials.of(marginal.responses, abilities), marginal.model),
            )
            advance(1)
            if np.abs(items - before).max() < _TOLERANCE:
                break
        else:
            log.warning("The fit was still moving when it stopped; try the marginal method.")
    return items, abilities, errors
