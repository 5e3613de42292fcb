"""TrueSkill for two-player games that have a winner (Herbrich, Minka and Graepel, 2006)."""

import math
from dataclasses import astuple, dataclass
from statistics import NormalDist

import numpy as np

from ltr.errors import InputError
from ltr.jit import kernel
from ltr.public import public
from ltr.storage import Array, Arrays


@public
@dataclass(frozen=True)
class TrueSkillSettings:
    """TrueSkill's parameters.

    mu, sigma: a new player's mean skill, and its uncertainty.
    beta: the luck in one game. A larger beta makes smaller updates.
    tau: the drift of skill before each game.
    draw_probability: sets the margin by which a winner is taken to have won.
    """

    mu: float = 25.0
    sigma: float = 25 / 3
    beta: float = 25 / 6
    tau: float = 0.0
    draw_probability: float = 0.0

    def __post_init__(self) -> None:
        if not all(abs(value) < 1e9 for value in astuple(self)):
            raise InputError("TrueSkill's settings must be numbers below 1e9 in size")
        if min(self.sigma, self.beta) < 1e-9 or self.tau < 0:
            raise InputError("TrueSkill's sigma and beta must be above 0, and tau at least 0")
        if not 0 <= self.draw_probability < 1:
            raise InputError("TrueSkill's draw probability must be at least 0 and below 1")


@dataclass(frozen=True)
class Games:
    """`winners[g]` beat `losers[g]`, in order of play. Players are numbered from 0."""

    winners: Array
    losers: Array
    players: int


def conservative_score(mu: Array, sigma: Array) -> Array:
    """A skill that the player almost surely has, moved up by 10 to be mostly positive."""
    score: Array = mu - 3 * sigma + 10
    return score


@kernel
def update_factors(lead: float) -> tuple[float, float]:
    """v and w: how far means move and variances shrink, by the winner's standardised lead."""
    if lead > -20:
        v = math.exp(-0.5 * lead * lead) * math.sqrt(2 / math.pi) / math.erfc(-lead / math.sqrt(2))
        return v, v * (v + lead)
    # Density and tail both underflow in a huge upset; their ratio is a continued fraction.
    excess = 0.0
    for depth in range(12, 0, -1):
        excess = depth / (excess - lead)
    return excess - lead, min((excess - lead) * excess, 1.0)


@kernel
def _play(
    winners: Array, losers: Array, beliefs: Array, luck: float, drift: float, margin: float
) -> None:
    for game in range(len(winners)):
        winner, loser = winners[game], losers[game]
        winner_variance, loser_variance = beliefs[winner, 1] + drift, beliefs[loser, 1] + drift
        scale = 1 / math.sqrt(luck + winner_variance + loser_variance)
        v, w = update_factors((beliefs[winner, 0] - beliefs[loser, 0] - margin) * scale)
        beliefs[winner, 0] += winner_variance * scale * v
        beliefs[loser, 0] -= loser_variance * scale * v
        beliefs[winner, 1] = winner_variance * (1 - winner_variance * scale * scale * w)
        beliefs[loser, 1] = loser_variance * (1 - loser_variance * scale * scale * w)
        beliefs[winner, 2] += 1
        beliefs[loser, 2] += 1


def play(games: Games, settings: TrueSkillSettings) -> Arrays:
    """Everyone's `trueskill` score, `mu`, `sigma` and number of `games`, after the games."""
    winners, losers = (np.array(side, np.int32) for side in (games.winners, games.losers))
    # A player's mean, variance and games lie side by side, so one memory access fetches all.
    beliefs = np.tile([settings.mu, settings.sigma**2, 0.0], (games.players, 1))
    margin = NormalDist().inv_cdf((settings.draw_probability + 1) / 2) * 2**0.5 * settings.beta
    _play(winners, losers, beliefs, 2.0 * settings.beta**2, float(settings.tau**2), margin)
    mu, sigma, played = beliefs[:, 0], np.sqrt(beliefs[:, 1]), beliefs[:, 2].astype(np.int64)
    return {"trueskill": conservative_score(mu, sigma), "mu": mu, "sigma": sigma, "games": played}
