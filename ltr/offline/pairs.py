"""Every run against every other: differences, effect sizes and corrected tests."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.offline.gains import Floats
from ltr.offline.significance import TIE, holm, margins, paired_t, tukey_hsd

PAIR_COLUMNS = [
    *("metric", "run", "against", "difference", "low", "high", "effect"),
    *("wins", "ties", "losses", "p_t", "p_holm", "p_tukey"),
]


@dataclass(frozen=True)
class Significance:
    """Intervals cover 1 - `alpha`; Tukey's test makes `trials` shuffles from `seed`."""

    alpha: float = 0.05
    trials: int = 5000
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.alpha <= 0.5:
            raise InputError(f"--alpha {self.alpha:g} is no significance level; try 0.05")
        if (self.trials + 1) * self.alpha < 1:
            raise InputError(
                f"{self.trials} trials can never reach --alpha {self.alpha:g}; "
                f"give --trials {10 / self.alpha:.0f} or more"
            )


def best_first(scores: Mapping[str, pd.DataFrame], metric: str) -> list[str]:
    return sorted(scores, key=lambda name: -scores[name][metric].mean())


def compare_pairs(
    scores: Mapping[str, pd.DataFrame], metrics: list[str], significance: Significance
) -> pd.DataFrame:
    """`PAIR_COLUMNS` for each metric and ordered pair, from each run's scores by query."""
    if len(scores) < 2:
        return pd.DataFrame(columns=PAIR_COLUMNS)
    # The runs are sorted by name, so that the shuffles do not depend on their given order.
    names = pd.Index(sorted(scores))
    cube = np.stack([scores[name].to_numpy() for name in names], axis=1)
    p_tukey = tukey_hsd(cube, significance.trials, significance.seed)
    tables = []
    for number, metric in enumerate(metrics):
        order = names.get_indexer(pd.Index(best_first(scores, metric)))
        run, against = np.nonzero(~np.eye(len(names), dtype=bool))
        tables.append(
            _paired_tests(cube[:, order, number], 1 - significance.alpha).assign(
                metric=metric,
                run=names[order[run]],
                against=names[order[against]],
                p_tukey=p_tukey[number, order[run], order[against]],
            )
        )
    return pd.concat(tables, ignore_index=True)[PAIR_COLUMNS]


def _paired_tests(scores: Floats, confidence: float) -> pd.DataFrame:
    """A row for each run against each other run, from a query × run matrix."""
    runs = scores.shape[1]
    tables = []
    for run in range(runs):
        differences = scores[:, [run]] - np.delete(scores, run, axis=1)
        mean, margin = differences.mean(axis=0), margins(differences, confidence)
        effect, p_t = paired_t(differences)
        columns = {
            "difference": mean,
            "low": mean - margin,
            "high": mean + margin,
            "effect": effect,
            "wins": (differences > TIE).sum(axis=0),
            "ties": (np.abs(differences) <= TIE).sum(axis=0),
            "losses": (differences < -TIE).sum(axis=0),
            "p_t": p_t,
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(p_holm=_holm_over_unordered_pairs(table["p_t"].to_numpy(), runs))


def _holm_over_unordered_pairs(p_values: Floats, runs: int) -> Floats:
    """A against B and B against A are one test."""
    others, upper = ~np.eye(runs, dtype=bool), np.triu_indices(runs, 1)
    matrix = np.zeros((runs, runs))
    matrix[others] = p_values
    matrix[upper] = matrix.T[upper] = holm(matrix[upper])
    return matrix[others]
