"""The starting model: what a site without labels ranks with, and what training starts from.

It is a weighted sum of features of the text. `eval/data/make_starting_model.py` fitted the
weights on several collections, once for each of the usual choices of feature groups.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ltr.features.group import Feature

FILE = Path(__file__).with_name("starting.json")
# A model is named after the group that it needs. The first whose group is in use applies.
WEIGHTS: dict[str, dict[str, float]] = json.loads(FILE.read_bytes())


def with_starting_weights(columns: Sequence[tuple[str, Feature]]) -> list[tuple[str, Feature]]:
    """Each group and feature, with its weight in the starting model as the feature's `prior`."""
    groups = {group for group, _ in columns}
    weights = next((WEIGHTS[name] for name in WEIGHTS if name in groups), WEIGHTS["lexical"])
    return [(group, replace(f, prior=weights.get(f.name, f.prior))) for group, f in columns]
