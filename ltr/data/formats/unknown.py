"""Labels that name a question or a query that is not there."""

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.progress import log
from ltr.storage import Array


def drop_unknown(
    labels: pd.DataFrame, column: str, is_known: "Array | pd.Series[bool]", source: object
) -> pd.DataFrame:
    """The rows whose `column` (`question_id` or `query_id`) is known; the rest are reported.

    `source` names the labels in the message. If no row is left, the ids do not match at all.
    """
    known = np.asarray(is_known, bool)
    if known.all():
        return labels
    unknown = labels[column][~known]
    thing = column.removesuffix("_id")
    found = (
        f"{source}: {len(unknown):,} of {len(labels):,} rows name an unknown {thing} "
        f"({unknown.nunique():,} distinct), such as {unknown.iloc[0]!r}"
    )
    if not known.any():
        raise InputError(f"{found}; use the same {thing} ids in every file")
    log.warning("%s; they are left out", found)
    return labels[known].reset_index(drop=True)
