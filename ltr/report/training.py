"""What training found: a verdict, a page on what drives the model, and saved models' records."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ltr.learn.fitting import Training
from ltr.offline.significance import mean_interval
from ltr.report.render.page import Block, Plot, Report, Section, Tagged, first_rows
from ltr.report.render.plots import BLUE, label_rows, legend_below, new_plot
from ltr.report.render.text import render

Record = Mapping[str, Any]

_SYSTEMS = {
    "linear": "a linear ranker over {features} features",
    "lambdamart": "LambdaMART, {trees} trees on a linear start, over {features} features",
    "untrained": "the untrained blend of features, which the data did not improve",
    "bm25": "BM25, because no trained model beat it",
    "given": "the given order, because the trained model lost to it on held-out queries",
}
_MEANINGS = {
    "model": "The whole training, repeated for each fold without that fold's queries",
    "lambdamart": "Boosted trees, on top of the linear ranker",
    "linear": "A weighted sum of the features, with weights fitted to the labels",
    "untrained": "The built-in ranking, which has learned nothing from these labels",
    "bm25": "Matching words alone, the usual baseline",
    "given": "The order in which the candidates were listed, such as the present engine's",
}
_SYMBOLS = (
    "In a formula, ln is the natural logarithm and Σ adds up over the query's words. L is the "
    "number of words in that part of the question, and tf is how often a word occurs there. N is "
    "the number of questions, df how many of them hold the word, and cf how often it occurs in all."
)
_BASELINES = {"bm25": "BM25", "given": "the given order"}
_GROUPS = {
    "bm25": "BM25 scores",
    "letor": "classic text statistics",
    "question": "answers, views and status",
    "lexical": "matching words and characters",
    "proximity": "words that stand together",
    "translation": "words that answers use",
    "latent": "similar topics",
    "vectors": "similar meaning of words",
    "semantic": "similar meaning of sentences",
    "category": "the category",
    "popularity": "popularity and age",
    "memory": "what similar queries chose",
    "audience": "who clicks",
    "trueskill": "TrueSkill ratings",
    "irt": "IRT ratings",
    "feedback": "likeness to the top results",
}
_KINDS = 10


def verdict(training: Training, name: str) -> list[str]:
    """What was saved, and whether it is better than the baselines."""
    ranker = training.ranker
    trees = getattr(getattr(ranker, "learner", None), "trees", 0)
    kind = _SYSTEMS.get(ranker.system, "your learner {name}, over {features} features")
    kind = kind.format(name=ranker.system, trees=trees, features=len(ranker.columns))
    if training.record.get("labels") == "collection" and ranker.system == "untrained":
        kind = "the built-in ranking, ready to serve. Clicks or judgments will improve it"
    if training.refusal:
        return [f"Kept the model {name!r} that is in use: {training.refusal}", *training.notes]
    return [*_comparisons(training), f"Saved the model {name!r}: {kind}.", *training.notes]


def _comparisons(training: Training) -> list[str]:
    quality = {system: frame["ndcg@10"] for system, frame in training.quality.items()}
    own = quality.get("model", quality.get(training.ranker.system))
    if training.record.get("labels") == "collection":
        return [
            "Without judgments or clicks, the model's quality on real queries cannot be measured."
        ]
    sentences, by_clicks = [], training.record.get("labels") == "clicks"
    verb = "agrees with clicks" if by_clicks else "ranks"
    for system, label in _BASELINES.items():
        if own is not None and system in quality and system != training.ranker.system:
            low, high = mean_interval((own - quality[system]).to_numpy())
            how = "better than" if low > 0 else "worse than" if high < 0 else "about as well as"
            sentences.append(
                f"On queries that it had not seen, the model {verb} {how} {label}: nDCG@10 "
                f"{own.mean():.3f} against {quality[system].mean():.3f}."
            )
    if by_clicks and sentences:
        sentences.append("Clicks favour what was shown first, so this is no proof of quality.")
    return sentences


def training_report(training: Training, name: str) -> Report:
    sentences, sections, drivers = verdict(training, name), [], training.importances
    if training.quality:
        scale = "nDCG@10 is 1 when the ten best questions come first, in the best order."
        table = training.table.reset_index()
        table["what it is"] = table["system"].map(_MEANINGS).fillna("Your own learner or run")
        saved = "model" if "model" in training.quality else training.ranker.system
        marked = {} if training.refusal else {saved: Tagged("saved", saved, True)}
        table["system"] = table["system"].map(lambda system: marked.get(system, system))
        sections.append(Section("Held-out quality", [f"{training.title}. {scale}", table]))
    if len(drivers) and not training.refusal:
        unnamed = {r"^scores_": "the run ", r"^(\d+)$": r"feature \1"}
        kinds = drivers["group"].replace(_GROUPS).replace(unnamed, regex=True)
        drivers = drivers.assign(group=kinds.mask(drivers["feature"] == "rank", "the given order"))
        groups = drivers.groupby("group")["importance"].sum()
        sentences.append(f"It relies most on: {'; '.join(groups.nlargest(3).index)}.")
        sections.append(_drivers(groups, drivers))
    if len(training.curve) and training.ranker.system == "lambdamart":
        sections.append(Section("Learning curves", [_curves(training.curve)]))
    record = training.record
    files = ", ".join(Path(path).name for path in record["label_files"])
    data = {"Model": name, "Data": record.get("data"), "Labels": record["labels"], "Files": files}
    sentences = [sentence.replace("`", "") for sentence in sentences]  # They mark commands.
    return Report(
        "Training", sentences, {key: text for key, text in data.items() if text}, sections
    )


def _drivers(groups: "pd.Series[float]", drivers: pd.DataFrame) -> Section:
    shares = (100 * groups / (groups.sum() or 1)).nlargest(_KINDS)
    figure, axes = new_plot(rows=len(shares))
    axes.barh(range(len(shares)), shares, color=BLUE)
    label_rows(axes, [textwrap.shorten(name, 32, placeholder="…") for name in shares.index])
    axes.set(xlabel="% of importance")
    plot = Plot("importances", figure, "The importance of each kind of feature.")
    table = drivers[["description", "group", "importance", "feature"]]
    note = "A feature's importance is how far it moves a score within its query, on average."
    rest = "In Python, the importances of the training's result have them all."
    blocks: list[Block] = [note, plot, *first_rows(table, 30, rest), _SYMBOLS]
    return Section("What drives the saved model", blocks)


def _curves(curve: pd.DataFrame) -> Plot:
    figure, axes = new_plot()
    for column, label in (("training", "training queries"), ("held_out", "held-out queries")):
        axes.plot(curve["trees"], curve[column], marker=".", label=label)
    axes.set(xlabel="trees", ylabel="nDCG@10")
    legend_below(figure)
    caption = "nDCG@10 among the candidates, as trees are added to the linear ranker."
    return Plot("learning-curves", figure, caption)


def render_models(records: Sequence[Record]) -> str:
    rows = [{**_summary(record), "previous": _when(record["previous"])} for record in records]
    return render(pd.DataFrame(rows), "table") if rows else ""


def render_model(record: Record) -> str:
    facts = {**_summary(record), "ltr": record["ltr"], "previous": _when(record["previous"])}
    lines = [f"{name}: {value}" for name, value in facts.items() if value not in (None, "")]
    lines += [f"label file: {path}" for path in record.get("label_files", ())]
    options = record["options"].items()
    lines += ["options:", *(f"  {k}: {v}" for k, v in options if v not in (None, [], {}))]
    if record.get("quality"):
        table = pd.DataFrame.from_dict(record["quality"], orient="index", dtype=float)
        lines += [f"Quality on {record['held_out']}:", render(table.rename_axis("system"), "table")]
    return "\n".join(lines).rstrip() + "\n"


def _summary(record: Record) -> dict[str, Any]:
    quality = record.get("quality", {})
    own = quality.get("model") or quality.get(record["system"], {})
    if record["labels"] == "collection":  # An earlier release stored figures on pseudo-queries.
        own = {}
    facts = {key: record.get(key) for key in ("name", "version", "trained_at", "system", "labels")}
    return facts | {"ndcg@10": own.get("ndcg@10")}


def _when(record: Record | None) -> str:
    return str(record.get("trained_at", record["version"])) if record else ""
