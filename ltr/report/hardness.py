"""The figures of an instance hardness study."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ltr.ratings.items import probability
from ltr.report.irt import (
    MOST_POINTS,
    WIDEST,
    ability_histogram,
    curves_section,
    difficulty_and_discrimination,
    evenly,
)
from ltr.report.page import Section, new_figure, write_page
from ltr.studies.hardness import Hardness

_BINS = 6


def _principal_components(hardness: Hardness) -> Figure:
    figure = new_figure(7.2, 4.8)
    axes, instances = figure.subplots(), hardness.instances
    shown = instances.iloc[evenly(np.arange(len(instances)), MOST_POINTS)]
    marks = {
        f"label {str(label)[:24]}": axes.scatter(rows["pc1"], rows["pc2"], s=14, alpha=0.6, lw=0)
        for label, rows in shown.groupby("label")
    }
    for name, rows, marker, size, colour in (
        ("negative slope", shown[shown["noise"]], "o", 36, "grey"),
        ("the nine most negative", instances.loc[hardness.noisiest(9).index], "s", 90, "black"),
    ):
        marks[name] = axes.scatter(
            rows["pc1"], rows["pc2"], size, "none", marker=marker, edgecolors=colour, lw=0.8
        )
    axes.set(xlabel="first principal component", ylabel="second principal component")
    figure.legend(marks.values(), marks, loc="outside right upper", frameon=False)
    return figure


def _model_curves(hardness: Hardness) -> Figure:
    difficulty, families = hardness.instances["difficulty"], hardness.models.groupby("model")
    rising = (
        difficulty[~hardness.instances["noise"] & (difficulty.abs() < WIDEST)]
        .sort_values()
        .index.to_numpy()
    )
    bins = [part for part in np.array_split(rising, _BINS * 2) if len(part)]
    places, curves = [difficulty[part].median() for part in bins], hardness.fit.curves()
    by_ability = families["ability"].mean().sort_values()
    figure = new_figure(7.2, 4.0)
    axes = figure.subplots()
    for name in evenly(by_ability.index.to_numpy(), _BINS):
        correct = hardness.correct[families.indices[name]]
        fitted = [probability(curves[part], by_ability[name]).mean() for part in bins]
        (line,) = axes.plot(places, fitted, label=f"{name} (θ {by_ability[name]:.1f})")
        axes.plot(places, [correct[:, part].mean() for part in bins], "o", ms=3, c=line.get_color())
    axes.set(xlabel="instance difficulty b", ylabel="P(right)", ylim=(-0.02, 1.02))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def write_hardness_report(hardness: Hardness, path: Path | str) -> None:
    instances, models = hardness.instances, hardness.models
    if "row" in instances:
        names = "row " + instances["row"].astype(str)
    else:
        names = instances["query_id"].astype(str) + " / " + instances["question_id"].astype(str)
    families = models.groupby("model", as_index=False).agg(
        runs=("ability", "size"), ability=("ability", "mean"), accuracy=("accuracy", "mean")
    )
    overview = (
        f"{len(models):,} models responded to {len(instances):,} instances, each without having "
        f"trained on it. {hardness.fit.summary}."
    )
    noise = (
        "Better models get these instances wrong more often. A wrong label does that, and so "
        "does a right one that the features cannot explain."
    )
    by_difficulty = (
        "The chance that a model is right, over the instances with rising curves, grouped by "
        "difficulty. Lines are the fit and dots are what the model did."
    )
    sections = [
        Section("Instances", [overview, hardness.summary]),
        Section(
            "Models",
            [ability_histogram(hardness.fit), families.sort_values("ability", ascending=False)],
        ),
        curves_section(hardness.fit, names.tolist()),
        difficulty_and_discrimination(hardness.fit),
        Section(
            "Negative slopes", [noise, _principal_components(hardness), hardness.noisiest(100)]
        ),
        Section("Model characteristic curves", [by_difficulty, _model_curves(hardness)]),
    ]
    write_page(Path(path), "Instance hardness", sections)
