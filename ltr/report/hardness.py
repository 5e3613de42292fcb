"""An instance hardness study as a page."""

import numpy as np

from ltr.ratings.items import probability
from ltr.report.irt import WIDEST_DIFFICULTY, ability_histogram, curves_section
from ltr.report.render.page import Block, Plot, Report, Section, first_rows, key_of
from ltr.report.render.plots import (
    MOST_POINTS,
    evenly,
    legend_below,
    new_plot,
    plot_labels,
    points_note,
)
from ltr.studies.hardness import Hardness

_MOST_SUSPECTS = 100
_MOST_MODELS = 6
_MOST_CLASSES = 10  # There are no more colours than this.
_DIFFICULTY_BINS = 12


def hardness_report(hardness: Hardness, source: str = "a labelled table") -> Report:
    instances, models = hardness.instances, hardness.models
    names = instances.iloc[:, 0].astype(str)
    if "row" not in instances:
        names += " / " + instances["question_id"].astype(str)
    elif instances.columns[1] != "label" and instances.iloc[:, 1].is_unique:
        names = instances.iloc[:, 1].astype(str)  # The table's own id.
    else:
        names = "row " + names
    families = models.groupby("model", as_index=False).agg(
        runs=("ability", "size"), ability=("ability", "mean"), accuracy=("accuracy", "mean")
    )
    suspects = hardness.noisiest(len(instances))
    verdict = [hardness.verdict]
    if len(suspects):
        verdict.append("A right label that the features cannot explain looks the same; check each.")
    if len(instances) < hardness.total:
        verdict.append(
            f"This is a sample: {len(instances):,} of {hardness.total:,} instances, with rare "
            "classes taken first. The others were not studied."
        )
    columns = (
        "The most suspect are first. Average error is the share of the models that were wrong. "
        "Discrimination is the slope of the instance's curve, which is negative for all of these."
    )
    pool = f"{len(models):,}, each tested only on instances that it was not trained on"
    listed = first_rows(suspects, _MOST_SUSPECTS, "The option --output writes all.")
    none = "There are none." if hardness.finds_noise else hardness.verdict
    return Report(
        "Instance hardness",
        verdict,
        {"Instances": source, "Models": pool, "Fit": hardness.fit.summary},
        [
            Section("Classes", [hardness.summary, *_principal_components(hardness)]),
            Section("Suspect labels", [columns, *listed] if len(suspects) else [none]),
            curves_section(hardness.fit, names.tolist()),
            Section(
                "Models",
                [
                    ability_histogram(hardness.fit, "models"),
                    _model_curves(hardness),
                    families.sort_values("ability", ascending=False),
                ],
            ),
        ],
    )


def _principal_components(hardness: Hardness) -> list[Block]:
    figure, axes = new_plot(3.4)
    instances = hardness.instances
    shown = instances.iloc[evenly(np.arange(len(instances)), MOST_POINTS)]
    labels = plot_labels(sorted({f"label {label}" for label in shown["label"]}))
    marks = {
        labels[f"label {label}"]: axes.scatter(rows["pc1"], rows["pc2"], s=10, alpha=0.6, lw=0)
        for label, rows in shown.groupby("label")
    }
    marks = marks if len(marks) <= _MOST_CLASSES else {}
    for name, rows, marker, size, colour in (
        ("suspect", shown[shown["discrimination"] < 0], "o", 26, "grey"),
        ("most suspect", instances.loc[hardness.noisiest(9).index], "s", 70, "black"),
    ):
        if len(rows):
            marks[name] = axes.scatter(
                rows["pc1"], rows["pc2"], size, "none", marker=marker, edgecolors=colour, lw=0.8
            )
    axes.set(xlabel="first principal component", ylabel="second principal component")
    legend_below(figure, list(marks.values()), list(marks))
    caption = "The instances by class, on the two directions in which their features vary most."
    caption += points_note(len(shown), len(instances), "instances")
    return [Plot("instances", figure, caption), *key_of(labels, "class")]


def _model_curves(hardness: Hardness) -> Plot:
    difficulty, families = hardness.instances["difficulty"], hardness.models.groupby("model")
    is_rising = (hardness.instances["discrimination"] >= 0) & (difficulty.abs() < WIDEST_DIFFICULTY)
    rising = difficulty[is_rising].sort_values().index.to_numpy()
    bins = [part for part in np.array_split(rising, _DIFFICULTY_BINS) if len(part)]
    places, curves = [difficulty[part].median() for part in bins], hardness.fit.curves()
    by_ability = families["ability"].mean().sort_values()
    shown = evenly(by_ability.index.to_numpy(), _MOST_MODELS)
    figure, axes = new_plot()
    for name in shown:
        correct = hardness.correct[families.indices[name]]
        fitted = [probability(curves[part], by_ability[name]).mean() for part in bins]
        (line,) = axes.plot(places, fitted, label=f"{name} (θ {by_ability[name]:.1f})")
        axes.plot(places, [correct[:, part].mean() for part in bins], "o", ms=3, c=line.get_color())
    axes.set(xlabel="instance difficulty b", ylabel="chance of being right", ylim=(-0.02, 1.02))
    legend_below(figure)
    caption = (
        "Model characteristic curves, over the instances that are not suspect. Lines are the fit, "
        "and dots are what the model did."
    )
    note = points_note(len(shown), len(by_ability), "kinds of model")
    return Plot("model-curves", figure, caption + note)
