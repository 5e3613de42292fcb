"""`ltr train`, `ltr models`, `ltr features`, `ltr ablate` and `ltr tune`."""

import dataclasses
import sys
from pathlib import Path
from typing import Annotated, Literal

from ltr.cli import options
from ltr.cli.commands import Argument, Commands, Option
from ltr.cli.learning import Learning, learning_command
from ltr.errors import InputError
from ltr.progress import log

app = Commands()

Folds = Annotated[int | None, Option(min=2, help="Cross-validate in this many folds.")]
FoldsBy = Annotated[
    Literal["query", "topic"],
    Option(help="topic keeps queries with the same best question in one fold."),
]


@learning_command(app)
def train(
    learning: Learning,
    model: Annotated[str, Option(help="The name to save it under.")] = "default",
    folds: Folds = None,
    folds_by: FoldsBy = "query",
    output: Annotated[
        Path | None, options.output("With --folds, write the out-of-fold run.")
    ] = None,
    format: Annotated[Literal["ntcir", "trec"], Option(help="That run's format.")] = "trec",
    replace: options.Replace = False,
    report: options.Report = None,
    figures: options.Figures = None,
    json: options.Json = False,
) -> None:
    """Index if need be, fit a ranker, save it, and print its held-out quality beside BM25."""
    from ltr.data.formats.runs import write_run
    from ltr.report.render.text import print_table, to_json
    from ltr.report.training import training_report, verdict

    if output and not folds and folds_by != "topic":
        raise InputError("--output writes the out-of-fold run; add --folds 5")
    recipe, table, space = learning.recipe(), learning.table(), learning.open()
    training = space.train(
        recipe, model=model, folds=folds, by=folds_by, table=table, replace=replace
    )
    log.info("%s", "\n".join(verdict(training, model)))
    if output:
        if training.run is None:
            raise InputError("an out-of-fold run needs labels; add --qrels or --clicks")
        write_run(training.run, output, format=format, description=f"ltr-{model}")
    if report or figures:
        training_report(training, model).write(report, figures)
    if json:
        facts = {"system": training.ranker.system, "saved": not training.refusal}
        means = training.table.to_dict("index")
        sys.stdout.write(to_json({**facts, "held_out": training.held_out, "mean": means}))
    elif training.quality:
        print_table(training.table, title=training.title)


@app.command()
def models(
    name: Annotated[str | None, Argument(help="Show how this model was made.")] = None,
    restore: Annotated[
        str | None, Option(metavar="NAME", help="Go back to this model's previous version.")
    ] = None,
    json: options.Json = False,
    workspace: options.WorkspaceFolder = options.DEFAULT_WORKSPACE,
) -> None:
    """List the models, show how one was made, or restore its previous version."""
    from ltr.report.render.text import to_json
    from ltr.report.training import render_model, render_models
    from ltr.workspace import Workspace

    store = Workspace(workspace).store
    if restore:
        store.restore(restore)
        log.info("Restored the previous version of %r. The same command undoes that.", restore)
    if name := name or restore:
        record = store.describe(name)
        sys.stdout.write(to_json(record) if json else render_model(record))
        return
    records = []
    for name in store.names():
        try:
            records.append(store.describe(name))
        except InputError as error:  # One damaged model must not hide the others.
            log.warning("%s", error)
    if not store.names():
        log.info("There are no models in %s yet; run `ltr train`.", workspace)
    sys.stdout.write(to_json({"models": records}) if json else render_models(records))


@learning_command(app)
def features(
    learning: Learning,
    output: Annotated[Path | None, options.output("Export the pairs as a LETOR file.")] = None,
    queries: Annotated[
        Path | None, Option(help="Export these queries, not the training ones.")
    ] = None,
    json: options.Json = False,
) -> None:
    """List the features, or export them for RankLib and its kin."""
    from ltr.data.formats.letor import write_letor
    from ltr.features.catalogue import list_features
    from ltr.report.render.text import render

    recipe = learning.recipe()
    if output or queries:
        candidates = learning.candidates if queries else None  # Then the run lists those queries.
        recipe = dataclasses.replace(recipe, first_stage=None) if queries else recipe
        pairs = learning.open().features(recipe, queries=queries, candidates=candidates)
        write_letor(pairs, output)
    else:
        semantic = bool(recipe.semantic) or recipe.has_default_encoder
        listing = list_features(recipe.features, recipe.without, semantic=semantic)
        sys.stdout.write(render(listing, "json" if json else "table"))


@learning_command(app)
def ablate(
    learning: Learning,
    groups: Annotated[str | None, Option(help="Study only these groups.")] = None,
    folds: Folds = None,
    folds_by: FoldsBy = "query",
    json: options.Json = False,
) -> None:
    """Print what each feature group adds to nDCG@10, and what a placebo for the ratings adds."""
    from ltr.report.render.text import render
    from ltr.studies.ablation import verdict

    recipe, table = learning.recipe(), learning.table()
    gains = learning.open().ablate(
        recipe, groups=options.names(groups), folds=folds, by=folds_by, table=table
    )
    log.info("nDCG@10 on held-out queries; low and high bound the gain's 95% interval.")
    sys.stdout.write(render(gains, "json" if json else "table"))
    log.info("%s", verdict(gains))


@learning_command(app)
def tune(
    learning: Learning,
    seconds: Annotated[float, Option(min=0, help="The search's time budget.")] = 60,
    output: options.Output = None,
) -> None:
    """Search for LambdaMART's parameters, and write them for `ltr train --parameters`."""
    from ltr.data.output import open_output
    from ltr.report.render.text import to_json

    recipe, table = learning.recipe(), learning.table()
    tuning = learning.open().tune(recipe, seconds=seconds, table=table)
    with open_output(output) as stream:
        stream.write(to_json(dict(tuning.parameters)))
    log.info("%s", tuning.verdict)
