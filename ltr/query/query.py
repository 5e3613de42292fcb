"""An analysed query."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ltr.storage import Array


@dataclass(frozen=True, eq=False)
class Query:
    """An analysed query."""

    query_id: str
    text: str
    words: Sequence[str]  # Short units, in order, with repeats.
    terms: Array  # Their term ids; -1 where the collection lacks the word.
    compounds: Sequence[str] = ()  # The long units that were split.
    before: np.datetime64 | None = None
    own_doc: int = -1  # The question that is this query itself, and so is never found.
    memo: dict[str, Any] = field(default_factory=dict, repr=False)  # Work that groups share.

    @cached_property
    def bag(self) -> tuple[Array, Array]:
        """The distinct terms that the collection has, and how often the query holds each."""
        counts = Counter(term for term in self.terms.tolist() if term >= 0)
        return np.array(list(counts), np.int32), np.array(list(counts.values()), np.float64)
