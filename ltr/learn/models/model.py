"""A trained model: its rankers, what its feature groups learned, and how it was made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.features.catalogue import make_groups, saved_group
from ltr.features.group import State
from ltr.features.matrix import FeatureSet
from ltr.index.keys import hash_strings
from ltr.index.reader import Index
from ltr.learn.models.rankers import BASELINES, Scorer
from ltr.learn.scores import Runs, scores_group
from ltr.storage import Array

BM25 = "bm25"  # The name of the model that needs no training.


@dataclass(frozen=True, eq=False)
class Model:
    # `retrieve` needs only a query and the index. `rerank` also reads another engine's list.
    rankers: Mapping[str, Scorer]
    # Each feature group's name and, for a user's own, its FILE.py:Class.
    groups: Mapping[str, str | None] = field(default_factory=dict)
    states: Mapping[str, State] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # What ranking needs to know.
    fingerprints: State = field(default_factory=dict)  # Of the questions and queries it has seen.
    record: Mapping[str, Any] = field(default_factory=dict)  # What `ltr models NAME` shows.
    version: str = ""  # Given when it is saved.

    @property
    def ranks_text(self) -> bool:
        """False for a model that was trained on a feature file."""
        return "columns" not in self.settings

    @property
    def depth(self) -> int:
        """How many retrieved candidates it reorders; 0 if the retriever's order is final."""
        return int(self.settings["candidates"]) if self.rankers["retrieve"].columns else 0

    @property
    def retriever(self) -> str:
        return str(self.settings["retriever"]) if self.depth else BM25

    def ranker_for(self, batch: Batch) -> Scorer:
        """The fullest ranker whose every input the batch has."""
        lacks_snippets = self.settings.get("needs_snippets") and batch.listings is None
        can_rerank = "rerank" in self.rankers and batch.ranks is not None and not lacks_snippets
        return self.rankers["rerank" if can_rerank else "retrieve"]

    @property
    def rewrites_queries(self) -> bool:
        """Whether queries are corrected and widened. The BM25 baseline reads them as typed."""
        return not self.settings.get("as_typed")

    def features(self, index: Index, scores: Runs | None = None) -> FeatureSet:
        """`scores` has the runs that the model was trained to use as features."""
        runs, given = self.settings.get("scores", ()), scores or {}
        if unused := set(given) - set(runs):
            raise InputError(
                f"the model was not trained with --scores {min(unused)}; train with it, or drop it"
            )
        types = [saved_group(name, source) for name, source in self.groups.items()]
        groups = make_groups(types, index, self.settings.get("semantic"))
        groups += [scores_group(run)(index, given.get(run)) for run in runs]
        features = FeatureSet(groups, {g.name: self.states.get(g.name, {}) for g in groups})
        needed = {name for ranker in self.rankers.values() for name in ranker.columns}
        if absent := needed - {feature.name for _, feature in features.columns}:
            raise InputError(
                f"no group computes the model's feature {min(absent)!r} now; run `ltr train`"
            )
        for group in groups:
            group.features_in_use = needed
        return features

    def encoder(self, index: Index) -> FeatureSet | None:
        """Its group `semantic` alone, which needs none of the user's own files."""
        if "semantic" not in self.groups:
            return None
        groups = make_groups([saved_group("semantic", None)], index, self.settings.get("semantic"))
        return FeatureSet(groups, {"semantic": self.states.get("semantic", {})})

    def trained_on(self, texts: Iterable[str]) -> Array:
        """Whether each of these queries was among those that it was trained on."""
        return np.isin(hash_strings(texts), self.fingerprints.get("queries", ()))


BM25_MODEL = Model({"retrieve": BASELINES[BM25]}, settings={"as_typed": True})
