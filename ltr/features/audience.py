"""Who clicks a question and its category, from OpenLiveQ's gender and age shares."""

import numpy as np

from ltr.features.batch import Batch, Labelled
from ltr.features.group import Feature, FeatureGroup, State
from ltr.index.keys import find, hash_strings
from ltr.storage import Array, Arrays

_BAND_AGES = np.array([5, 15, 25, 35, 45, 55, 65])
_MEASURES = {"female": "share of women", "age": "mean age"}


class AudienceGroup(FeatureGroup):
    name = "audience"
    learns_from_labels = True

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature(f"{scope}_{measure}", f"{meaning} {text}")
            for scope, text in (
                ("category", "among its category's clickers"),
                ("clickers", "among its own clickers, shrunk to its category's"),
                ("audience_gap", "of its clickers, as a distance from the other candidates'"),
            )
            for measure, meaning in _MEASURES.items()
        ]

    def learn(self, prepared: State, labelled: Labelled) -> Arrays:
        shares = labelled.demographics
        if shares is None:
            return {}
        genders, bands = shares[:, :2].sum(axis=1), shares[:, 2:].sum(axis=1)
        seen = (genders > 0) & (bands > 0)
        traits = np.column_stack(
            [shares[seen, 1] / genders[seen], shares[seen, 2:] @ _BAND_AGES / bands[seen]]
        )
        if not len(traits) or not np.ptp(traits, axis=0).any():
            return {}
        docs, overall = labelled.batch.docs[seen], traits.mean(axis=0)
        state = {"overall": overall}
        for scope, keys in self._keys(docs).items():
            state[f"{scope}_keys"], rows = np.unique(keys, return_inverse=True)
            columns = (*traits.T, np.ones(len(rows)))
            state[f"{scope}_sums"] = np.column_stack([np.bincount(rows, c) for c in columns])
        return state

    def compute(self, batch: Batch, state: State) -> Array:
        if not state:
            return np.full((len(batch.docs), 6), np.nan, np.float32)
        estimates = [np.tile(state["overall"], (len(batch.docs), 1))]
        for scope, keys in self._keys(batch.docs).items():
            rows, found = find(state[f"{scope}_keys"], keys)
            sums = state[f"{scope}_sums"].take(rows, axis=0, mode="clip") * found[:, None]
            estimates.append((sums[:, :2] + estimates[-1]) / (sums[:, 2:] + 1))
        gaps = estimates[-1].copy()
        for _, pairs in batch.spans():
            gaps[pairs] -= gaps[pairs].sum(axis=0) / max(pairs.stop - pairs.start, 1)
        return np.hstack([*estimates[1:], np.abs(gaps)])

    def _keys(self, docs: Array) -> dict[str, Array]:
        index = self.index
        categories = index.cache(
            "category-keys", lambda: {"keys": hash_strings([*index.categories, ""])}
        )
        return {
            "category": categories["keys"][index.category_codes[docs]],
            "question": index.question_keys[docs],
        }
