"""What a grade is worth to the reader."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ltr.errors import InputError

Floats = NDArray[np.float64]
Gains = str | Sequence[float] | None
"""`"linear"` (the default), `"exponential"`, or the gains of grades 1, 2, ... as a list or text."""

# Above this grade, 2^grade - 1 rounds to 2^grade, and ERR's chance of reading on would be 0.
_LARGEST_EXPONENT = 52


def gains_of(grades: Floats, gains: Gains) -> Floats:
    """The gain of each positive grade."""
    table = _table(gains)
    if table is not None:
        unlisted = grades[(grades > len(table)) | (grades % 1 != 0)]
        if unlisted.size:
            raise InputError(
                f"--gains has no gain for grade {unlisted.max():g}; list one for each whole "
                "grade from 1 up, or use linear or exponential"
            )
        return table[grades.astype(np.intp) - 1]
    if gains != "exponential":
        return grades
    if grades.max(initial=0) > _LARGEST_EXPONENT:
        raise InputError(
            f"grade {grades.max():g} is too large for exponential gains; use --gains linear"
        )
    return np.exp2(grades) - 1


def largest_gain(grades: Floats, gains: Gains) -> float:
    """The top of the scale: the last listed gain, or else that of the best positive grade."""
    table = _table(gains)
    return float((gains_of(grades, gains) if table is None else table).max(initial=0))


def _table(gains: Gains) -> Floats | None:
    if gains is None or (isinstance(gains, str) and gains in ("linear", "exponential")):
        return None
    mistake = InputError(
        f"--gains {gains}: give linear, exponential, or the gains of grades 1, 2, ... "
        "in rising order and none negative, such as 1,3,7"
    )
    try:
        table = np.array(gains.split(",") if isinstance(gains, str) else gains, dtype=np.float64)
    except ValueError:
        raise mistake from None
    if not (np.isfinite(table).all() and table.any() and (np.diff(table, prepend=0) >= 0).all()):
        raise mistake
    return table
