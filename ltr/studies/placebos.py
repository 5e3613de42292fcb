"""Ratings with a part of their evidence shuffled, which show where the ratings' gain comes from."""

from dataclasses import replace

import numpy as np

from ltr.features.group import Feature
from ltr.features.ratings import IrtGroup, RatingGroup, TrueSkillGroup
from ltr.ratings.community import Community
from ltr.ratings.threads import Threads
from ltr.storage import Array

PLACEBO, SHUFFLED = "placebo_", "shuffled_"


class _Placebo(RatingGroup):
    """The same people and questions take part, but all outcomes and labels are random."""

    @classmethod
    def features(cls) -> list[Feature]:
        return [replace(f, name=PLACEBO + f.name) for f in super().features()]


class _Shuffled(RatingGroup):
    """Each thread keeps its votes and its acceptance, but who won them is random."""

    learns_from_labels = False

    @classmethod
    def features(cls) -> list[Feature]:
        return [replace(f, name=SHUFFLED + f.name) for f in super().features()]

    def _rate(self, community: Community) -> list[Array]:
        assert isinstance(community, Threads)
        return self._site_columns(community.shuffled(np.random.default_rng(self.placebo_seed)))


class _PlaceboTrueSkill(_Placebo, TrueSkillGroup):
    name = PLACEBO + TrueSkillGroup.name


class _PlaceboIrt(_Placebo, IrtGroup):
    name = PLACEBO + IrtGroup.name


class _ShuffledTrueSkill(_Shuffled, TrueSkillGroup):
    name = SHUFFLED + TrueSkillGroup.name


class _ShuffledIrt(_Shuffled, IrtGroup):
    name = SHUFFLED + IrtGroup.name


STAND_INS: dict[str, type[RatingGroup]] = {
    group.name: group
    for group in (_PlaceboTrueSkill, _PlaceboIrt, _ShuffledTrueSkill, _ShuffledIrt)
}
