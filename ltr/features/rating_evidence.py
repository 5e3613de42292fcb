"""Moved to `ltr.ratings.evidence`."""

from ltr.features.ratings import shown_in
from ltr.ratings.evidence import community_of

__all__ = ["Shown", "community_of"]


class Shown:
    of = staticmethod(shown_in)
