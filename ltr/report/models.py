"""The records of saved models, as text for `ltr models`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ltr.report.render.text import render

Record = Mapping[str, Any]


def render_models(records: Sequence[Record]) -> str:
    rows = [{**_summary(record), "previous": _when(record["previous"])} for record in records]
    return render(pd.DataFrame(rows), "table") if rows else ""


def render_model(record: Record) -> str:
    facts = {**_summary(record), "ltr": record["ltr"], "previous": _when(record["previous"])}
    lines = [f"{name}: {value}" for name, value in facts.items() if value not in (None, "")]
    lines += [f"label file: {path}" for path in record.get("label_files", ())]
    options = record["options"].items()
    lines += ["options:", *(f"  {k}: {v}" for k, v in options if v not in (None, [], {}))]
    if record.get("quality"):
        table = pd.DataFrame.from_dict(record["quality"], orient="index", dtype=float)
        lines += [f"Quality on {record['held_out']}:", render(table.rename_axis("system"), "table")]
    return "\n".join(lines).rstrip() + "\n"


def _summary(record: Record) -> dict[str, Any]:
    quality = record.get("quality", {})
    own = quality.get("model") or quality.get(record["system"], {})
    if record["labels"] == "collection":  # An earlier release stored figures on pseudo-queries.
        own = {}
    facts = {key: record.get(key) for key in ("name", "version", "trained_at", "system", "labels")}
    return facts | {"ndcg@10": own.get("ndcg@10")}


def _when(record: Record | None) -> str:
    return str(record.get("trained_at", record["version"])) if record else ""
