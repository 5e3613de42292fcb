"""An IRT fit as a page, and the study of instance hardness that rests on such a fit."""

from collections.abc import Sequence

import numpy as np

from ltr.ratings.irt import IrtFit
from ltr.ratings.items import probability
from ltr.report.render import plots
from ltr.report.render.page import Block, Plot, Report, Section, first_rows, key_of
from ltr.report.render.plots import BLUE, ORANGE
from ltr.storage import Array
from ltr.studies.hardness import Hardness

_WIDEST_DIFFICULTY = 8.0
_MOST_ITEMS, _MOST_SUSPECTS, _MOST_CURVES, _MOST_MODELS = 500, 100, 9, 6
_MOST_CLASSES = 10  # There are no more colours than this.
_DIFFICULTY_BINS = 12
_ABILITIES = np.linspace(-4, 4, 161)
_REST = "The option --output writes all."
_ITEM_COLUMNS = "c is the chance of guessing right. A column ending in _se is a standard error."
_SUSPECTS = (
    "The most suspect are first. Average error is the share of the models that were wrong. A right "
    "label that the features cannot explain looks the same as a wrong one, so check each."
)


def irt_report(fit: IrtFit, source: str = "a table of responses") -> Report:
    items = fit.items.sort_values("b")
    # A nearly flat curve has an extreme difficulty that means nothing.
    telling = items.loc[items["a"] > 2 * items["a_se"], "item"].tolist()
    verdict = f"{len(telling):,} of the {len(items):,} items clearly tell able respondents apart."
    if len(telling) > 1:
        verdict += f" The hardest of those is {telling[-1]}, and the easiest is {telling[0]}."
    sections = [
        _curves_section(fit, fit.items["item"].astype(str).tolist()),
        Section("Respondents", [_ability_histogram(fit, "respondents")]),
        Section("Items", [_ITEM_COLUMNS, *first_rows(fit.items, _MOST_ITEMS, _REST)]),
    ]
    data = {"Responses": source, "Fit": fit.summary}
    return Report("Item response theory", [verdict], data, sections)


def hardness_report(hardness: Hardness, source: str = "a labelled table") -> Report:
    instances, fit, verdict = hardness.instances, hardness.fit, [hardness.verdict]
    if len(instances) < hardness.total:
        verdict.append(f"This is a sample: {len(instances):,} of {hardness.total:,} instances.")
    first, second = (instances.iloc[:, column].astype(str) for column in (0, 1))
    names = first + " / " + second  # A query and a question, or a row and its id or label.
    titles = "Each curve's title is its {} / {}.".format(*instances.columns)
    sections = [
        Section("Classes", [hardness.summary, *_principal_components(hardness)]),
        _curves_section(fit, names.tolist(), titles),
        Section("Models", [_ability_histogram(fit, "models"), _model_curves(hardness)]),
    ]
    if len(suspects := hardness.noisiest(len(instances))):
        listed = first_rows(suspects, _MOST_SUSPECTS, _REST)
        sections.insert(1, Section("Suspect labels", [_SUSPECTS, *listed]))
    return Report("Instance hardness", verdict, {"Instances": source, "Fit": fit.summary}, sections)


def _curves_section(fit: IrtFit, names: Sequence[str], note: str = "") -> Section:
    items = fit.items
    rising = items[items["a"] >= 0].sort_values("b").index.to_numpy()
    falling = items[items["a"] < 0].sort_values("a").index.to_numpy()
    blocks: list[Block] = [
        "A curve gives the chance of a right response at each ability. Difficulty b is where it "
        "is steepest, and discrimination a is how steep. Where a curve falls, abler respondents "
        f"do worse. {note}"
    ]
    for kind, rows, shown, order in (
        ("rising", rising, plots.evenly(rising, _MOST_CURVES), "from the easiest to the hardest"),
        ("falling", falling, falling[:_MOST_CURVES], "the steepest first"),
    ):
        if len(rows):
            caption = f"{len(shown)} of the {len(rows):,} {kind} curves, {order}."
            blocks += _curves(fit, shown, names, kind, caption)
    return Section("Item characteristic curves", [*blocks, _difficulty_and_discrimination(fit)])


def _curves(fit: IrtFit, rows: Array, names: Sequence[str], kind: str, caption: str) -> list[Block]:
    """A small plot for each curve, because curves that coincide would hide each other."""
    lines = -(-len(rows) // 3)
    figure = plots.new_figure(0.6 + 1.1 * lines)
    labels = plots.plot_labels((names[row] for row in rows), 14)
    for place, (row, item) in enumerate(zip(rows, fit.curves()[rows], strict=True), 1):
        axes = figure.add_subplot(lines, min(3, len(rows)), place)
        axes.plot(_ABILITIES, probability(item, _ABILITIES), color=BLUE)
        axes.set(title=labels[names[row]], xticks=(-3, 0, 3), ylim=(-0.05, 1.05))
        axes.label_outer()
    figure.supxlabel("ability θ", fontsize=9)
    figure.supylabel("chance of being right", fontsize=9)
    return [Plot(f"{kind}-curves", figure, caption), *key_of(labels, "item")]


def _difficulty_and_discrimination(fit: IrtFit) -> Plot:
    figure, axes = plots.new_plot()
    difficulties = fit.items["b"].clip(-_WIDEST_DIFFICULTY, _WIDEST_DIFFICULTY)
    colours = np.where(fit.items["a"] < 0, ORANGE, BLUE)
    axes.scatter(difficulties, fit.items["a"], c=colours, **plots.DOTS)
    axes.set(xlabel="difficulty b", ylabel="discrimination a")
    caption = (
        "Difficulty against discrimination. The difficulty of a flat curve means little; those "
        f"beyond ±{_WIDEST_DIFFICULTY:g} are drawn at the edge."
    )
    return Plot("items", figure, caption)


def _ability_histogram(fit: IrtFit, respondents: str) -> Plot:
    figure, axes = plots.new_plot()
    axes.hist(fit.respondents["ability"], bins=30, color=BLUE)
    axes.set(xlabel="ability θ", ylabel=respondents)
    return Plot("abilities", figure, f"The abilities of the {respondents}.")


def _principal_components(hardness: Hardness) -> list[Block]:
    figure, axes = plots.new_plot(3.4)
    instances = hardness.instances
    classes = instances.groupby("label " + instances["label"])
    labels = plots.plot_labels(map(str, classes.groups))
    for label, (_, rows) in zip(labels.values(), classes, strict=True):
        axes.scatter(rows["pc1"], rows["pc2"], label=label, **plots.DOTS)
    worst = instances.loc[hardness.noisiest(9).index]
    axes.scatter(worst["pc1"], worst["pc2"], 70, marker="s", facecolors="none", edgecolors="black")
    axes.set(xlabel="first principal component", ylabel="second principal component")
    if len(labels) <= _MOST_CLASSES:
        plots.legend_below(figure)
    caption = "The instances by class."
    caption += f" Squares mark the {len(worst)} most negative slopes." if len(worst) else ""
    return [Plot("instances", figure, caption), *key_of(labels, "class")]


def _model_curves(hardness: Hardness) -> Plot:
    difficulty, families = hardness.instances["difficulty"], hardness.models.groupby("model")
    is_rising = (hardness.fit.items["a"] >= 0) & (difficulty.abs() < _WIDEST_DIFFICULTY)
    rising = difficulty[is_rising].sort_values().index.to_numpy()
    bins = [part for part in np.array_split(rising, _DIFFICULTY_BINS) if len(part)]
    places, curves = [difficulty[part].median() for part in bins], hardness.fit.curves()
    by_ability = families["ability"].mean().sort_values()
    shown = plots.evenly(by_ability.index.to_numpy(), _MOST_MODELS)
    figure, axes = plots.new_plot()
    for name in shown:
        correct = hardness.correct[families.indices[name]]
        fitted = [probability(curves[part], by_ability[name]).mean() for part in bins]
        (line,) = axes.plot(places, fitted, label=f"{name} (θ {by_ability[name]:.1f})")
        axes.plot(places, [correct[:, part].mean() for part in bins], "o", ms=3, c=line.get_color())
    axes.set(xlabel="instance difficulty b", ylabel="chance of being right", ylim=(-0.02, 1.02))
    plots.legend_below(figure)
    caption = (
        f"Model characteristic curves of {len(shown)} of the {len(by_ability)} kinds of model, "
        "over the rising curves. Lines are the fit, and dots what the model did."
    )
    return Plot("model-curves", figure, caption)
