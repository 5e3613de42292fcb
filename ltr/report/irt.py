"""An IRT fit as a page."""

from collections.abc import Sequence

import numpy as np

from ltr.ratings.irt import IrtFit
from ltr.ratings.items import derivatives, probability
from ltr.report.render.page import Block, Plot, Report, Section, first_rows, key_of
from ltr.report.render.plots import (
    BLUE,
    MOST_POINTS,
    ORANGE,
    evenly,
    new_figure,
    new_plot,
    plot_labels,
    points_note,
)
from ltr.storage import Array

WIDEST_DIFFICULTY = 8.0
_MOST_ROWS = 500
_MOST_CURVES = 9
_ABILITIES = np.linspace(-4, 4, 161)
_COLUMNS = (
    "a is discrimination: how sharply the item tells able respondents from the others. b is "
    "difficulty: the ability at which its curve is steepest. c is the chance of guessing right. "
    "A column ending in _se is a standard error. Abilities have mean 0 and standard deviation 1."
)


def irt_report(fit: IrtFit, source: str = "a table of responses") -> Report:
    items = first_rows(fit.items, _MOST_ROWS, "The option --output writes all.")
    return Report(
        "Item response theory",
        _verdict(fit),
        {"Responses": source, "Fit": fit.summary},
        [
            curves_section(fit, fit.items["item"].astype(str).tolist()),
            Section("Respondents", [ability_histogram(fit, "respondents"), _information(fit)]),
            Section("Items", [_COLUMNS, *items]),
        ],
    )


def _verdict(fit: IrtFit) -> list[str]:
    items, errors = fit.items.sort_values("b"), fit.respondents["ability_se"]
    # A nearly flat curve has an extreme difficulty that means nothing.
    telling = items.loc[items["a"] > 2 * items["a_se"], "item"].tolist()
    falling = items[items["a"] < 0].sort_values("a")["item"].tolist()
    finding = f"{len(telling):,} of the {len(items):,} items clearly tell able respondents apart."
    if len(telling) > 1:
        finding += f" The hardest of those is {telling[-1]}, and the easiest is {telling[0]}."
    sentences = [finding]
    if falling:
        sentences.append(
            f"On {len(falling):,} of the items, abler respondents do worse, most of all on "
            f"{falling[0]}. Check their answer keys."
        )
    return [
        *sentences,
        f"A typical respondent's ability is known to within ±{1.96 * errors.median():.1f} (95%), "
        "on a scale where most people lie between −2 and 2.",
    ]


def curves_section(fit: IrtFit, names: Sequence[str]) -> Section:
    slopes, by_difficulty = fit.items["a"].to_numpy(), np.argsort(fit.items["b"].to_numpy())
    rising, falling = by_difficulty[slopes[by_difficulty] >= 0], np.argsort(slopes)
    falling = falling[: len(slopes) - len(rising)]
    blocks: list[Block] = [
        "A curve gives the chance of a right response at each ability. Difficulty b is where it "
        "is steepest, and discrimination a is how steep. "
        f"{len(falling):,} of {len(slopes):,} slope down: abler respondents do worse there."
    ]
    for kind, rows, shown, caption in (
        ("rising", rising, evenly(rising, _MOST_CURVES), "from the easiest to the hardest"),
        ("falling", falling, falling[:_MOST_CURVES], "the steepest first"),
    ):
        if len(rows):
            note = points_note(len(shown), len(rows), f"{kind} curves")
            blocks += _curves(fit, shown, names, kind, f"The {kind} curves, {caption}.{note}")
    return Section("Item characteristic curves", [*blocks, _difficulty_and_discrimination(fit)])


def ability_histogram(fit: IrtFit, respondents: str) -> Plot:
    figure, axes = new_plot()
    axes.hist(fit.respondents["ability"], bins=30, color=BLUE)
    axes.set(xlabel="ability θ", ylabel=respondents)
    return Plot("abilities", figure, f"The abilities of the {respondents}.")


def _curves(fit: IrtFit, rows: Array, names: Sequence[str], kind: str, caption: str) -> list[Block]:
    """A small plot for each curve, because curves that coincide would hide each other."""
    lines = -(-len(rows) // 3)
    figure = new_figure(0.6 + 1.1 * lines)
    grid = figure.subplots(
        lines, min(3, len(rows)), sharex=True, sharey=True, squeeze=False
    ).ravel()
    labels = plot_labels((names[row] for row in rows), 14)
    for axes, row, item in zip(grid, rows, fit.curves()[rows], strict=False):
        axes.plot(_ABILITIES, probability(item, _ABILITIES), color=BLUE)
        axes.set(title=labels[names[row]], xticks=(-3, 0, 3), ylim=(-0.05, 1.05))
    for axes in grid[len(rows) :]:
        axes.set_axis_off()
    figure.supxlabel("ability θ", fontsize=9)
    figure.supylabel("chance of being right", fontsize=9)
    return [Plot(f"{kind}-curves", figure, caption), *key_of(labels, "item")]


def _difficulty_and_discrimination(fit: IrtFit) -> Plot:
    items = fit.items.iloc[evenly(np.arange(len(fit.items)), MOST_POINTS)]
    figure, axes = new_plot()
    difficulties = items["b"].clip(-WIDEST_DIFFICULTY, WIDEST_DIFFICULTY)
    colours = np.where(items["a"] < 0, ORANGE, BLUE)
    axes.scatter(difficulties, items["a"], s=12, c=colours, alpha=0.6, lw=0)
    axes.axhline(0, color="grey", lw=0.6)
    axes.set(xlabel="difficulty b", ylabel="discrimination a")
    caption = (
        "Difficulty against discrimination. The difficulty of a flat curve means little; those "
        f"beyond ±{WIDEST_DIFFICULTY:g} are drawn at the edge."
    )
    return Plot("items", figure, caption + points_note(len(items), len(fit.items), "items"))


def _information(fit: IrtFit) -> Plot:
    curves = fit.curves()[:, None]
    chance, (_, by_intercept, _) = derivatives(curves, _ABILITIES)
    information = (by_intercept * curves[..., 0]) ** 2 / (chance * (1 - chance))
    figure, axes = new_plot()
    axes.plot(_ABILITIES, information.sum(axis=0), color=BLUE)
    axes.set(xlabel="ability θ", ylabel="information")
    axes.set_ylim(bottom=0)
    return Plot("information", figure, "Where the curve is high, ability is measured precisely.")
