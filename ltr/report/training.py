"""What training found: a sentence, and a page with importances and learning curves."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ltr.learn.fitting import Training

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ltr.report.page import Section

_SYSTEMS = {
    "linear": "a linear ranker over {features} features.",
    "lambdamart": "LambdaMART, {trees} trees on a linear start, over {features} features.",
    "untrained": "the untrained blend of text matches, which the data was too little to improve.",
    "bm25": "BM25, because the trained model lost to it on held-out queries.",
    "given": "the given order, because the trained model lost to it on held-out queries.",
}
_FEATURES_SHOWN = 20


def verdict(training: Training) -> str:
    ranker = training.ranker
    trees = getattr(getattr(ranker, "learner", None), "trees", 0)
    text = _SYSTEMS.get(ranker.system, "your learner {name}, over {features} features.")
    return text.format(name=ranker.system, trees=trees, features=len(ranker.columns))


def write_training_report(path: Path | str, training: Training) -> None:
    from ltr.report.page import write_page

    write_page(Path(path), "Training", training_sections(training))


def training_sections(training: Training) -> "list[Section]":
    from ltr.report.page import Section

    sections = [Section("Model", [f"The saved model is {verdict(training)}"])]
    if training.quality:
        sections.append(Section("Held-out quality", [training.title, training.table.reset_index()]))
    if len(training.curve):
        note = "nDCG@10 among the candidates as trees are added to the linear ranker."
        sections.append(Section("Learning curves", [note, _curves(training.curve)]))
    if len(training.importances):
        note = "How far each moves a question's score within its query, on average."
        groups = training.importances.groupby("group")["importance"].sum()
        features = training.importances.set_index("feature")["importance"]
        plots = [_bars(values.nlargest(_FEATURES_SHOWN)) for values in (groups, features)]
        sections.append(Section("Importances", [note, *plots, training.importances]))
    return sections


def _curves(curve: pd.DataFrame) -> "Figure":
    from ltr.report.page import new_figure

    figure = new_figure()
    axes = figure.subplots()
    for column, label in (("training", "training queries"), ("held_out", "held-out queries")):
        axes.plot(curve["trees"], curve[column], marker=".", label=label)
    axes.set(xlabel="trees", ylabel="nDCG@10")
    axes.legend(frameon=False)
    return figure


def _bars(values: pd.Series) -> "Figure":
    from ltr.report.page import new_figure

    figure = new_figure(5.2, 0.8 + 0.2 * len(values))
    axes = figure.subplots()
    axes.barh(values.index[::-1], values.to_numpy()[::-1])
    axes.set(xlabel=f"importance by {values.index.name}")
    return figure
