"""Short labels for runs, which keep the parts in which their names differ."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping

import pandas as pd
from rich.cells import cell_len, chop_cells

from ltr.report.render.text import printable

LABEL_WIDTH = 24  # In terminal columns: a Japanese character takes two.
_EXTENSION = re.compile(r"\.(tsv|csv|txt|trec|run|res|jsonl?|parquet)(\.(gz|bz2|xz|zip))?$", re.I)
# A word ends at punctuation, or where the script changes. `lr0.01` is one word.
_WORD = re.compile(r"(?:[A-Za-z0-9]|(?<=\d)\.(?=\d))+|[ァ-ヶー]+|[ぁ-ん]+|[^\W_A-Za-z0-9ぁ-ヶ]+")


def short_labels(names: Iterable[str], width: int = LABEL_WIDTH) -> dict[str, str]:
    """A distinct label of at most `width` columns for each name, whatever their order."""
    names = list(dict.fromkeys(names))
    plain = _plain_names(names)
    labels = [_shortened(name, plain, width) for name in plain]
    labels = [_clipped(label, labels, width) for label in labels]
    counts, numbers = Counter(labels), {name: n for n, name in enumerate(sorted(names), 1)}
    for place, name in enumerate(names):
        if counts[labels[place]] > 1:
            suffix = f" #{numbers[name]}"
            labels[place] = _clipped(labels[place], [], width - len(suffix)) + suffix
    return dict(zip(names, labels, strict=True))


def label_key(labels: Mapping[str, str]) -> list[str | pd.DataFrame]:
    """A table of the full names for a report, if any label omits more than folder and extension."""
    if list(labels.values()) == _plain_names(list(labels)):
        return []
    table = pd.DataFrame({"label": list(labels.values()), "run": list(labels)})
    return ["Long names are shortened to these labels:", table]


def _common_start(texts: list[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071


def _plain_names(names: list[str]) -> list[str]:
    """The names without a common folder, and without extensions unless those tell runs apart."""
    start = len(re.sub(r"[^/\\]*$", "", _common_start(names)))
    files = [printable(name[start:] or name) for name in names]
    stems = [_EXTENSION.sub("", file) or file for file in files]
    return stems if len(set(stems)) == len(stems) else files


def _shortened(name: str, names: list[str], width: int) -> str:
    """Drop the words that all similar names share, and then abbreviate, until the name fits."""
    words = Counter(_WORD.findall(name))
    others = (Counter(_WORD.findall(other)) for other in names if other != name)
    similar = [other for other in others if 2 * (words & other).total() >= words.total()]
    # If another name has the same words in another order, dropping the shared words would leave
    # nothing to tell the two apart.
    if cell_len(name) <= width or not similar or words in similar:
        return name
    shared = {word for word in words if all(other[word] >= words[word] for other in similar)}
    marked = _WORD.sub(lambda word: "…" if word[0] in shared else word[0], name)
    label = re.sub(r"[\W_]*…[\W_]*", "…", marked).rstrip("…")
    if label.startswith("…"):  # The first word says what kind of run it is, if there is room.
        with_first = _WORD.findall(name)[0] + label
        label = with_first if cell_len(with_first) <= width else label[1:]
    if cell_len(label) <= width:
        return label or name
    initials = Counter(word[:3] for word in set(re.findall("[A-Za-z]+", " ".join(names))))
    return re.sub("[A-Za-z]+", lambda w: w[0][:3] if initials[w[0][:3]] == 1 else w[0], label)


def _clipped(label: str, labels: list[str], width: int) -> str:
    """Cut a label that is still too wide, keeping the place where it differs from the others."""
    if cell_len(label) <= width:
        return label
    shared = max((_common_start([label, o]) for o in labels if o != label), key=len, default="")
    if cell_len(shared) > width - 6:
        label = f"{chop_cells(label, 6)[0]}…{label[len(shared) - 2 :]}"
    return label if cell_len(label) <= width else chop_cells(label, width - 1)[0] + "…"
