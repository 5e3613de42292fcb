"""An impression: one search on a live site, with what it showed and what was clicked."""

from collections.abc import Sequence
from typing import NamedTuple


class Impression(NamedTuple):
    """One search, with nothing that identifies the visitor. docs/log.md describes each field.

    `models` holds (name, version) pairs, sorted by name. If there are several, `rankings` holds
    their lists in the same order. Only the questions in `shown` earn credit: `pinned` ones were
    placed by the owner, and `unranked` ones were added after the index or the models changed.
    """

    time: int
    query: str
    models: tuple[tuple[str, str], ...]
    shown: Sequence[str] = ()
    rankings: Sequence[Sequence[str]] = ()
    clicked: Sequence[str] = ()
    match: str = "good"
    corrected: str | None = None
    missing_words: Sequence[str] = ()
    filtered: bool = False
    pinned: Sequence[str] = ()
    unranked: Sequence[str] = ()
    first_model: str | None = None

    @property
    def displayed(self) -> list[str]:
        return [*self.pinned, *self.shown, *self.unranked]

    @property
    def clicked_ranks(self) -> list[int]:
        """The clicked places of `shown`, counted from 1."""
        return sorted(self.shown.index(one) + 1 for one in self.clicked if one in self.shown)

    def extended_by(self, later: "Impression") -> "Impression":
        """This search after it was shown again, perhaps with more results. Its clicks stay."""
        displayed = set(self.displayed)
        added = [question for question in later.displayed if question not in displayed]
        if later.query != self.query or not added:
            return self
        if later.models == self.models and [*self.shown, *added] == list(later.shown):
            return self._replace(shown=later.shown, rankings=later.rankings)
        return self._replace(unranked=[*self.unranked, *added])
