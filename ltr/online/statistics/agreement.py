"""How far a phase's preferences agree with another phase's, or with an offline metric."""

import math

import numpy as np
import pandas as pd

from ltr.online.statistics.phase import Phase
from ltr.storage import Array


def phase_agreement(first: Phase, second: Phase) -> dict[str, float]:
    """How far two phases agree on the pairs of runs that took part in both."""
    finalists = second.runs["run"].tolist()

    def among_finalists(column: str) -> Array:
        return first.matrix(column).loc[finalists, finalists].to_numpy()

    reversals = among_finalists("significant") * second.matrix("significant").to_numpy() < 0
    return _agreement(second, among_finalists("preference")) | {
        "significant_in_both_and_opposed": int(reversals.sum()) // 2
    }


def offline_agreement(phases: list[Phase], means: pd.DataFrame) -> pd.DataFrame:
    """A row for each phase and each metric of `means`, which is indexed by run."""
    rows = []
    for number, phase in enumerate(phases, 1):
        for metric, scores in means.loc[phase.runs["run"]].items():
            gaps = np.subtract.outer(scores.to_numpy(), scores.to_numpy()).round(12)
            rows.append(
                {"phase": number, "metric": metric, **_agreement(phase, gaps)}
                | {"best_offline": scores.idxmax(), "best_online": scores.index[0]}
            )
    return pd.DataFrame(rows)


def _agreement(phase: Phase, other: Array) -> dict[str, float]:
    """Kendall's τ-b over the pairs, and how many pairs `other` orders the other way."""
    own, other = np.sign(phase.matrix().to_numpy()), np.sign(other)
    untied = math.sqrt(np.count_nonzero(own) * np.count_nonzero(other))
    significant = phase.matrix("significant").to_numpy()
    return {
        "tau": float((own * other).sum() / untied) if untied else math.nan,
        "pairs": len(phase.pairs),
        "opposed": int((own * other < 0).sum()) // 2,
        "significant_and_opposed": int((significant * other < 0).sum()) // 2,
    }
