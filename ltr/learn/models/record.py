"""The record that a model keeps of how it was made, which `ltr models` shows."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

import ltr
from ltr.learn.fitting import Training
from ltr.learn.recipe import Recipe
from ltr.storage import checksum_of


def record_of(
    training: Training, recipe: Recipe, labels: str, files: Sequence[Path | str]
) -> dict[str, Any]:
    paths = [Path(file).resolve() for file in files if Path(file).is_file()]
    return {
        "system": training.ranker.system,
        "trained_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "ltr": ltr.__version__,
        "labels": labels,
        "label_files": {str(path): checksum_of(path)[1] for path in paths},
        "options": plain_options(recipe),
        "held_out": training.held_out,
        "quality": _plain(training.table.round(6).to_dict("index")),
    }


def plain_options(recipe: Recipe) -> dict[str, Any]:
    return {field.name: _plain(getattr(recipe, field.name)) for field in fields(recipe)}


def _plain(value: Any) -> Any:
    """The value as JSON can hold it."""
    if isinstance(value, pd.DataFrame):
        return f"a frame of {len(value):,} rows"
    if isinstance(value, Mapping):
        return {str(key): _plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value]
    if value is None or isinstance(value, bool | int | float | str):
        return None if pd.isna(value) else value
    return (
        str(value) if isinstance(value, Path) else getattr(value, "__name__", type(value).__name__)
    )
