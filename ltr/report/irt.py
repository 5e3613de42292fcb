"""The figures of an IRT fit."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ltr.ratings.irt import IrtFit
from ltr.ratings.items import derivatives, probability
from ltr.report.page import Section, new_figure, write_page
from ltr.storage import Array

MOST_POINTS = 3_000
_MOST_ROWS = 500
_ABILITIES = np.linspace(-4, 4, 161)
WIDEST = 8.0


def evenly(rows: Array, most: int) -> Array:
    """At most `most` of `rows`, evenly spaced."""
    return np.take(rows, np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int))


def item_curves(fit: IrtFit, rows: Array, names: Sequence[str], title: str) -> Figure:
    figure = new_figure(5.2, 3.4)
    axes = figure.subplots()
    lines = [axes.plot(_ABILITIES, probability(item, _ABILITIES))[0] for item in fit.curves()[rows]]
    axes.set(title=title, xlabel="ability θ", ylabel="P(right)", ylim=(-0.02, 1.02))
    if lines:
        labels = [str(names[row])[:24] for row in rows]
        axes.legend(
            lines, labels, fontsize=7, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5)
        )
    return figure


def curves_section(fit: IrtFit, names: Sequence[str]) -> Section:
    slopes, by_difficulty = fit.items["a"].to_numpy(), np.argsort(fit.items["b"].to_numpy())
    rising = evenly(by_difficulty[slopes[by_difficulty] >= 0], 9)
    falling = np.argsort(slopes)[: min(9, (slopes < 0).sum())]
    text = (
        "A curve gives the chance of a right response at each ability. Difficulty b is where it "
        "is steepest, and discrimination a is how steep. "
        f"{(slopes < 0).sum():,} of {len(slopes):,} slope down: abler respondents do worse there."
    )
    figures = [item_curves(fit, rising, names, "From the easiest to the hardest")]
    if len(falling):
        figures.append(item_curves(fit, falling, names, "The most negative slopes"))
    return Section("Item characteristic curves", [text, *figures])


def ability_histogram(fit: IrtFit) -> Figure:
    figure = new_figure(5.2, 3.4)
    axes = figure.subplots()
    axes.hist(fit.respondents["ability"], bins=30)
    axes.set(title="Abilities", xlabel="ability θ", ylabel="respondents")
    return figure


def difficulty_and_discrimination(fit: IrtFit) -> Section:
    items = fit.items.iloc[evenly(np.arange(len(fit.items)), MOST_POINTS)]
    figure = new_figure()
    axes = figure.subplots()
    colours = np.where(items["a"] < 0, "tab:red", "tab:blue")
    axes.scatter(items["b"].clip(-WIDEST, WIDEST), items["a"], s=14, c=colours, alpha=0.6, lw=0)
    axes.axhline(0, color="grey", lw=0.6)
    axes.set(xlabel="difficulty b", ylabel="discrimination a")
    text = (
        f"A flat curve has no telling difficulty; those beyond ±{WIDEST:g} are drawn at the edge."
    )
    return Section("Difficulty against discrimination", [text, figure])


def _information(fit: IrtFit) -> Figure:
    curves = fit.curves()[:, None]
    chance, (_, by_intercept, _) = derivatives(curves, _ABILITIES)
    information = (by_intercept * curves[..., 0]) ** 2 / (chance * (1 - chance))
    figure = new_figure(5.2, 3.4)
    axes = figure.subplots()
    axes.plot(_ABILITIES, information.sum(axis=0))
    axes.set(title="Where the items measure best", xlabel="ability θ", ylabel="information")
    axes.set_ylim(bottom=0)
    return figure


def write_irt_report(fit: IrtFit, path: Path | str) -> None:
    note = [f"These are the first {_MOST_ROWS} items."] if len(fit.items) > _MOST_ROWS else []
    sections = [
        Section("Items", [fit.summary + ".", *note, fit.items.head(_MOST_ROWS)]),
        curves_section(fit, fit.items["item"].tolist()),
        difficulty_and_discrimination(fit),
        Section("Respondents", [ability_histogram(fit), _information(fit)]),
    ]
    write_page(Path(path), "Item response theory", sections)
