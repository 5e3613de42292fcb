"""Two ways to fit items: marginal likelihood by EM (Bock and Aitkin), and Birnbaum's."""

import numpy as np
from scipy import sparse

from ltr.progress import log, progress
from ltr.ratings.items import (
    HIGHEST,
    LOWEST,
    ItemModel,
    Responses,
    Trials,
    derivatives,
    improve,
    probability,
    slope_and_information,
)
from ltr.storage import Array

NODES = np.linspace(-6, 6, 81)
_LOG_WEIGHTS = -0.5 * NODES**2 - np.log(np.exp(-0.5 * NODES**2).sum())
_MAX_CYCLES = 200
_GAIN_PER_RESPONSE = 2e-8
_DEGREES = 5
_RESPONDENTS_AT_ONCE = 2048
_MAX_ROUNDS = 500
_TOLERANCE = 2e-3
_SHORT_TEST = 50


class MarginalLikelihood:
    def __init__(self, responses: Responses, model: ItemModel) -> None:
        self.responses, self.model = responses, model
        self.size = len(responses.item)
        # A respondent's row marks the items they got wrong, then the items they got right.
        outcome = responses.item + responses.items * responses.correct
        self.outcomes = sparse.csr_array(
            (np.ones(self.size), (responses.respondent, outcome)),
            shape=(responses.respondents, 2 * responses.items),
        )
        self._item = np.repeat(np.arange(responses.items), len(NODES))
        self._ability = np.tile(NODES, responses.items)

    def posterior(self, items: Array) -> tuple[Array, float]:
        """Each respondent's distribution over `NODES`, and the marginal log-likelihood."""
        chance = probability(items[:, None], NODES)
        joint = self.outcomes @ np.vstack([np.log1p(-chance), np.log(chance)]) + _LOG_WEIGHTS
        peak = joint.max(axis=1, keepdims=True)
        joint = np.exp(np.maximum(joint - peak, -100))  # Subnormal numbers are slow.
        total = joint.sum(axis=1, keepdims=True)
        return joint / total, float((peak + np.log(total)).sum())

    def abilities(self, items: Array) -> tuple[Array, Array]:
        """Each respondent's posterior mean and standard deviation."""
        posterior, _ = self.posterior(items)
        means = posterior @ NODES
        errors = np.sqrt(np.maximum(posterior @ NODES**2 - means**2, 0))
        # After many responses, a posterior is narrower than the gap between nodes. It is then
        # nearly normal, so one Newton step finds its mean.
        narrow = errors < 0.6 * (NODES[1] - NODES[0])
        given = self.responses.where(narrow[self.responses.respondent])
        met = items[given.item]
        chance, (_, by_intercept, _) = derivatives(met, means[given.respondent])
        by_ability = by_intercept * met[:, 0]
        weight = by_ability / (chance * (1 - chance))
        slope, information = (
            np.bincount(given.respondent, weight * terms, given.respondents)
            for terms in (given.correct - chance, by_ability)
        )
        step = np.clip((slope - means) / (information + 1), -0.15, 0.15)
        return means + narrow * step, np.where(narrow, (information + 1) ** -0.5, errors)

    def expected_trials(self, posterior: Array) -> Trials:
        wrong, right = (self.outcomes.T @ posterior).reshape(2, -1)
        return Trials(self._item, self._ability, right, wrong + right)

    def _em_step(self, items: Array) -> tuple[Array, float]:
        """Better items, and the log-posterior of the given ones."""
        posterior, likelihood = self.posterior(items)
        better = improve(items, self.expected_trials(posterior), self.model)
        return better, likelihood + self.model.log_prior(items).sum()

    def maximise(self, items: Array) -> Array:
        """EM, with SQUAREM's extrapolation (Varadhan and Roland) along each pair of steps."""
        reached, longest, settled = -np.inf, 4.0, 0
        with progress("Fitting items") as advance:
            for _ in range(_MAX_CYCLES):
                first, height = self._em_step(items)
                settled = settled + 1 if height - reached < _GAIN_PER_RESPONSE * self.size else 0
                if settled == 2:
                    return first
                second, first_height = self._em_step(first)
                move, bend = first - items, second - 2 * first + items
                stride = np.clip(np.linalg.norm(move) / (np.linalg.norm(bend) + 1e-30), 1, longest)
                leap = np.clip(items + 2 * stride * move + stride**2 * bend, LOWEST, HIGHEST)
                landed, leap_height = self._em_step(leap)
                if leap_height >= first_height:
                    items, longest = landed, longest * (4 if stride == longest else 1)
                else:
                    items, longest = second, max(stride / 4, 2.0)
                reached = height
                advance(1)
        log.warning("The fit was still moving when it stopped; try a prior or a simpler model.")
        return items

    def standardised(self, items: Array) -> Array:
        """The same curves on a scale where abilities have mean 0 and variance 1, and most rise.

        Maximum likelihood gives that scale or its mirror image by itself. With many items and
        few respondents, however, the items' priors shift it.
        """
        population = self.posterior(items)[0].mean(axis=0)
        mean = population @ NODES
        spread = np.sqrt(population @ (NODES - mean) ** 2)
        mirror = -1 if np.sign(items[:, 0]).sum() < 0 else 1
        return np.asarray(items @ [[mirror * spread, mean, 0], [0, 1, 0], [0, 0, 1]])

    def information(self, items: Array, posterior: Array) -> Array:
        """The observed information of all item parameters together, by Louis's identity.

        It is the information at known abilities, less the posterior covariance of each
        respondent's gradient. That gradient is smooth in ability, so a few polynomials suffice.
        """
        from scipy.linalg import block_diag

        _, blocks = slope_and_information(items, self.expected_trials(posterior), self.model)
        information: Array = block_diag(*blocks)
        chance, by = derivatives(items[:, None], NODES)
        by_parameter = np.stack(by[: self.model.width], axis=1)
        if_wrong, if_right = (by_parameter / share[:, None] for share in (chance - 1, chance))
        for start in range(0, len(posterior), _RESPONDENTS_AT_ONCE):
            rows = slice(start, start + _RESPONDENTS_AT_ONCE)
            wrong, right = np.hsplit(self.outcomes[rows].toarray()[:, :, None], 2)
            for component in _weighted_polynomials(posterior[rows]):
                scores = wrong * np.tensordot(component, if_wrong, (1, 2))
                scores += right * np.tensordot(component, if_right, (1, 2))
                scores = scores.reshape(len(scores), -1)
                information -= scores.T @ scores
        return information


def _weighted_polynomials(posterior: Array) -> list[Array]:
    """Each row's orthonormal polynomials from degree 1, times the row."""
    basis = [np.ones(posterior.shape)]
    for _ in range(_DEGREES):
        higher = basis[-1] * NODES
        for lower in basis:
            higher -= lower * (posterior * higher * lower).sum(axis=1, keepdims=True)
        basis.append(higher / np.sqrt((posterior * higher**2).sum(axis=1, keepdims=True) + 1e-20))
    return [posterior * polynomial for polynomial in basis[1:]]


def alternate(marginal: MarginalLikelihood, items: Array) -> tuple[Array, Array, Array]:
    """Birnbaum's method: fit items to abilities, then abilities to items, until both settle.

    Returns the items, the abilities and the abilities' standard errors.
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
            before = items
            items = improve(items, Trials.of(marginal.responses, abilities), marginal.model)
            advance(1)
            if np.abs(items - before).max() < _TOLERANCE:
                break
        else:
            log.warning("The fit was still moving when it stopped; try the marginal method.")
    return items, abilities, errors
