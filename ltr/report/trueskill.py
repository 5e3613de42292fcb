"""Plots that show how one game changes TrueSkill's ratings."""

import numpy as np

from ltr.ratings.trueskill import Games, TrueSkillSettings, play, update_factors
from ltr.report.render.page import Plot, Section
from ltr.report.render.plots import BLUE, ORANGE, legend_below, new_plot


def update_section(settings: TrueSkillSettings) -> Section:
    text = (
        f"Everyone starts with a mean skill μ of {settings.mu:.4g} and an uncertainty σ of "
        f"{settings.sigma:.4g}; β, the luck in one game, is {settings.beta:.4g}. The more a result "
        "surprises, the more it changes both players."
    )
    games = [
        _game(settings, 0, "favourite-wins", "The favourite wins again, and little changes."),
        _game(settings, 1, "upset", "The outsider wins, and both ratings move far."),
    ]
    return Section("How a game updates TrueSkill", [text, *games, *_factors()])


def _game(settings: TrueSkillSettings, winner: int, name: str, caption: str) -> Plot:
    """Player 0 has beaten player 1 twice, and `winner` wins their third game."""
    before = play(Games(np.array([0, 0]), np.array([1, 1]), 2), settings)
    after = play(Games(np.array([0, 0, winner]), np.array([1, 1, 1 - winner]), 2), settings)
    skill = settings.mu + settings.sigma * np.linspace(-3.5, 3.5, 200)
    figure, axes = new_plot(2.2)
    for player, (who, colour) in enumerate((("favourite", BLUE), ("outsider", ORANGE))):
        for skills, when, style in ((before, "before", ":"), (after, "after", "-")):
            mu, sigma = skills.mu[player], skills.sigma[player]
            density = np.exp(-0.5 * ((skill - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
            axes.plot(skill, density, style, color=colour, label=f"{who}, {when}")
    axes.set(xlabel="skill", ylabel="belief")
    legend_below(figure)
    return Plot(name, figure, caption)


def _factors() -> list[Plot]:
    leads, plots = np.linspace(-6, 6, 121), []
    captions = {"v": "How far the means move.", "w": "How far the variances shrink."}
    for name, values in zip(captions, np.transpose([*map(update_factors, leads)]), strict=True):
        figure, axes = new_plot(2.2)
        axes.plot(leads, values, color=BLUE)
        axes.set(xlabel="t: the winner's lead before the game", ylabel=name)
        plots.append(Plot(f"update-{name}", figure, captions[name]))
    return plots
