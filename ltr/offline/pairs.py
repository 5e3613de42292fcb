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
    places, rivals = np.nonzero(~np.eye(len(names), dtype=bool))
    tables = []
    for number, metric in enumerate(metrics):
        order = names.get_indexer(pd.Index(best_first(scores, metric)))
        run, against = order[places], order[rivals]
        by_run = [
            _paired_tests(
                cube[:, [one], number] - cube[:, order[order != one], number], significance
            )
            for one in order
        ]
        table = pd.concat(by_run).assign(metric=metric, run=names[run], against=names[against])
        # A against B and B against A are one test, so Holm's correction counts them once.
        tests = np.minimum(run, against) * len(names) + np.maximum(run, against)
        _, first, test = np.unique(tests, return_index=True, return_inverse=True)
        p_holm = holm(table["p_t"].to_numpy()[first])[test]
        tables.append(table.assign(p_holm=p_holm, p_tukey=p_tukey[number, run, against]))
    return pd.concat(tables, ignore_index=True)[PAIR_COLUMNS]


def _paired_tests(differences: Floats, significance: Significance) -> pd.DataFrame:
    """A row for each column of a query × pair matrix of score differences."""
    mean, margin = differences.mean(axis=0), margins(differences, 1 - significance.alpha)
    effect, p_t = paired_t(differences)
    return pd.DataFrame({"difference": mean, "effect": effect, "p_t": p_t}).assign(
        low=mean - margin,
        high=mean + margin,
        wins=(differences > TIE).sum(axis=0),
        ties=(np.abs(differences) <= TIE).sum(axis=0),
        losses=(differences < -TIE).sum(axis=0),
    )
