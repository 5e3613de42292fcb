"""The methods by name, and one query's multileaved list for a live service."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ltr.errors import InputError
from ltr.online.methods.method import PAGE_LENGTH, Method
from ltr.online.methods.optimized import Optimized
from ltr.online.methods.pool import Rankings
from ltr.online.methods.ppm import PairwisePreference
from ltr.online.methods.probabilistic import Probabilistic
from ltr.online.methods.team_draft import SampleOnlyScored, TeamDraft
from ltr.public import public

METHODS: dict[str, type[Method]] = {
    "ppm": PairwisePreference,
    "team-draft": TeamDraft,
    "probabilistic": Probabilistic,
    "sample-only": SampleOnlyScored,
    "optimized": Optimized,
}
_SHORT = {"tdm": "team-draft", "pm": "probabilistic", "sosm": "sample-only", "om": "optimized"}


def method_named(name: str) -> type[Method]:
    method = METHODS.get(_SHORT.get(name.lower(), name.lower()))
    if method is None:
        raise InputError(f"{name!r} is not a multileaving method; use {', '.join(METHODS)}")
    return method


@public
class MultileavedList:
    """One page mixed from several models' rankings: show `question_ids`, then `credit` clicks.

    `rankings` has each model's question ids, best first. `method` is as in `Design`, and `length`
    is the results on the page. With PPM and the same `seed`, a longer page starts with the
    shorter one.
    """

    def __init__(
        self,
        rankings: Mapping[str, Sequence[str]],
        *,
        method: str = "ppm",
        length: int = PAGE_LENGTH,
        seed: int | str | None = None,
    ) -> None:
        if not rankings or length < 1:
            raise InputError("a multileaved list needs at least one ranking and one place")
        coded = Rankings.of_lists([[list(dict.fromkeys(ids)) for ids in rankings.values()]])
        self._names = list(rankings)
        self._method = method_named(method)(coded, length)
        random = np.random.default_rng(list(seed.encode()) if isinstance(seed, str) else seed)
        self._lists = self._method.make_lists(np.zeros(1, np.int64), random)
        entries = self._lists.shown[self._lists.shown >= 0]
        self.question_ids: list[str] = coded.ids[self._method.pool.questions[entries]].tolist()

    def credit(self, clicked: Collection[str]) -> dict[str, float]:
        """Each model's credit for the ids `clicked` on this page. Others are ignored."""
        if not any(shown in clicked for shown in self.question_ids):
            return dict.fromkeys(self._names, 0.0)
        clicks = np.zeros(self._lists.shown.shape, bool)
        clicks[0, : len(self.question_ids)] = [shown in clicked for shown in self.question_ids]
        credits = self._method.credit(self._lists, clicks)[0]
        return dict(zip(self._names, credits.tolist(), strict=True))
