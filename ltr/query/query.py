"""An analysed query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ltr.storage import Array


class Exact(NamedTuple):
    """A number, or a word that has synonyms. `ltr.query.exact` ranks what was typed first."""

    typed: list[int]  # Its terms, in a row.
    others: list[list[int]]  # The next best rows: the synonyms, or the number without its unit.
    is_number: bool = False


@dataclass(frozen=True, eq=False)
class Query:
    """One analysed query, as feature groups and retrievers receive it."""

    query_id: str
    text: str  # Corrected and without operators. Doubtful homophones follow it, for the encoder.
    words: Sequence[str]  # Short units, in order, with repeats. The site's synonyms follow them.
    terms: Array  # Their term ids; -1 where the collection lacks the word.
    compounds: Sequence[str] = ()  # The long units that were split.
    before: np.datetime64 | None = None
    own_doc: int = -1  # The question that is this query itself, and so is never found.
    # The weight of each word that is a guess or a synonym. A typed word weighs 1.
    lighter: Mapping[str, float] = field(default_factory=dict)
    # Further terms with small weights: other guesses, the other sign, and longer words.
    related: Mapping[int, float] = field(default_factory=dict)
    exact: Sequence[Exact] = ()
    uncorrected: "Query | None" = field(default=None, repr=False)
    corrected: str | None = None  # The typed text with its corrections, if there are any.
    did_you_mean: str | None = None  # The same with the guesses too doubtful to search for.
    phrases: Sequence[str] = ()  # A question must hold each of these.
    excluded: Sequence[str] = ()  # A question must hold none of these.
    memo: dict[str, Any] = field(default_factory=dict, repr=False)  # Work that groups share.

    @property
    def plain(self) -> "Query":
        """The query without corrections and related terms, as the BM25 baseline reads it."""
        typed = replace(self.uncorrected or self, related={}, memo={})
        return replace(typed, query_id=self.query_id, before=self.before, own_doc=self.own_doc)

    @cached_property
    def weights(self) -> list[float]:
        """The weight of each of `words`."""
        return [self.lighter.get(word, 1.0) for word in self.words]

    @cached_property
    def own_bag(self) -> tuple[Array, Array]:
        """The distinct terms of `words` that the collection has, and their summed weights."""
        return self._bag_with({})

    @cached_property
    def bag(self) -> tuple[Array, Array]:
        """`own_bag`, followed by the related terms."""
        return self._bag_with(self.related)

    def _bag_with(self, related: Mapping[int, float]) -> tuple[Array, Array]:
        sums: dict[int, float] = {}
        for term, weight in zip(self.terms.tolist(), self.weights, strict=True):
            if term >= 0:
                sums[term] = sums.get(term, 0.0) + weight
        sums |= {term: weight for term, weight in related.items() if term not in sums}
        return np.array(list(sums), np.int32), np.array(list(sums.values()), np.float64)
