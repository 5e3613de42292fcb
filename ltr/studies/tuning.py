"""A search for LambdaMART's parameters within a time budget, by Optuna."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.learn.dataset import RankingDataset
from ltr.learn.fitting import quality_of
from ltr.learn.learners.lambdamart import Parameters, default_parameters
from ltr.learn.learners.trees import MOST_LEAVES
from ltr.learn.recipe import Recipe
from ltr.learn.selection import Validation
from ltr.learn.splits import outer_folds, split, validation_splits
from ltr.offline.significance import mean_interval
from ltr.parallel import map_threads
from ltr.progress import progress
from ltr.public import notebook_html

_RANGES = {
    "num_leaves": (2, MOST_LEAVES),
    "learning_rate": (0.02, 0.3),
    "min_data_in_leaf": (5, 500),
    "lambda_l2": (0.1, 300.0),
    "feature_fraction": (0.05, 1.0),
    "lambdarank_truncation_level": (5, 50),
}


@dataclass(frozen=True, eq=False)
class Tuning:
    parameters: Parameters
    trials: pd.DataFrame  # Each one's parameters and nDCG@10 in the search; the defaults first.
    # On queries kept out of the search: default, tuned, gain, low, high.
    check: dict[str, float]

    @property
    def verdict(self) -> str:
        advice = (
            "Use them." if self.check["low"] > 0 else "That is no clear gain over the defaults."
        )
        return (
            "After {trials} trials, nDCG@10 on queries kept out of the search is {tuned:.4f} "
            "against {default:.4f} (gain {gain:+.4f}, 95% interval {low:+.4f} to {high:+.4f}). "
            "{advice}"
        ).format(trials=len(self.trials), advice=advice, **self.check)

    def _repr_html_(self) -> str:
        return notebook_html(self.verdict, self.trials.nlargest(10, "ndcg@10"))


def tune(dataset: RankingDataset, recipe: Recipe, seconds: float) -> Tuning:
    import optuna

    searched, kept_back = outer_folds(dataset, None, "query", recipe.seed)[0]
    rows, tested = split(dataset, searched, kept_back, recipe.seed)
    columns, splits = rows.learnable(), validation_splits(dataset, searched, recipe.seed)
    if not splits:
        raise InputError("there are too few labelled queries to tune on; use the defaults")
    recipe = replace(recipe, learner="lambdamart")
    validation, outcomes = Validation(splits, columns, recipe), []

    def objective(point: optuna.Trial) -> float:
        parameters: dict[str, Any] = {
            name: point.suggest_int(name, low, high, log=True)
            if isinstance(low, int) and isinstance(high, int)
            else point.suggest_float(name, low, high, log=True)
            for name, (low, high) in _RANGES.items()
        }
        parameters["extra_trees"] = point.suggest_categorical("extra_trees", [True, False])
        outcomes.append((replace(recipe, parameters=parameters), validation.select(parameters)))
        advance(1)
        return float(outcomes[-1][1].quality["lambdamart"]["ndcg@10"].mean())

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=recipe.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({**default_parameters(len(rows.sizes)), **recipe.parameters})
    with progress("Trials") as advance:
        study.optimize(objective, n_trials=1)
        study.optimize(objective, timeout=seconds - study.trials[0].duration.total_seconds())  # type: ignore[union-attr]

    def checked(trial: int) -> "pd.Series[float]":
        tried, selection = outcomes[trial]
        return quality_of(selection.fit(rows.only(columns), tried), tested.only(columns))["ndcg@10"]

    checks = map_threads(checked, sorted({0, study.best_trial.number}))
    default, tuned = checks[0], checks[-1]
    gains = np.asarray(tuned - default)
    values = (default.mean(), tuned.mean(), gains.mean(), *mean_interval(gains))
    check = dict(zip(("default", "tuned", "gain", "low", "high"), map(float, values), strict=True))
    trials = pd.DataFrame([{**trial.params, "ndcg@10": trial.value} for trial in study.trials])
    return Tuning(study.best_params, trials, check)
