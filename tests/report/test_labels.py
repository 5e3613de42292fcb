import random

import pytest
from rich.cells import cell_len

from ltr.report.render.labels import label_key, short_labels


def labels_of(*names):
    return list(short_labels(names).values())


def test_a_common_folder_and_extensions_go_unless_they_tell_runs_apart():
    assert labels_of("runs/bm25.tsv", "runs/bm25f.trec.gz") == ["bm25", "bm25f"]
    assert labels_of("runs/a.tsv", "runs/a.trec") == ["a.tsv", "a.trec"]
    assert labels_of("out/fold1/run.tsv", "out/fold2/run.tsv") == ["fold1/run", "fold2/run"]
    assert label_key(short_labels(["runs/a.tsv", "runs/b.tsv"])) == []


def test_a_sweep_keeps_the_settings_that_vary():
    settings = [f"lr{r}_leaves{n}_seed{s}" for r in (0.01, 0.1) for n in (15, 31, 63) for s in "01"]
    names = [f"runs/lambdamart_localgovfaq_{setting}_2024-06-01.tsv" for setting in settings]
    labels = short_labels([*names, "runs/bm25.tsv"])
    assert list(labels.values()) == [*settings, "bm25"]
    assert label_key(labels)[1]["run"].tolist() == list(labels)


@pytest.mark.parametrize(
    "stem", ["年金相談で学習したランキングモデルの最終版", "年金" * 15, "x" * 60]
)
def test_long_names_keep_the_one_character_that_differs(stem):
    first, second = labels_of(f"{stem}甲{stem}", f"{stem}乙{stem}")
    assert "甲" in first
    assert "乙" in second


def test_a_value_is_kept_even_if_the_same_word_stands_elsewhere():
    stem = "lambdamart_localgovfaq_final"
    assert labels_of(f"{stem}_2024-06-06", f"{stem}_2024-06-07")[0].endswith("06")
    first, second = labels_of(f"{stem}_seed_1_fold_2", f"{stem}_seed_2_fold_1")
    assert first.endswith("1_fold_2")
    assert second.endswith("2_fold_1")


def test_labels_are_distinct_and_fit_whatever_the_order():
    rng = random.Random(0)
    parts = ["lambdamart", "_", "-", "/", "0.1", "年金", "モデル", "の", "a", ".tsv", "…", " "]
    for _ in range(300):
        names = list({"".join(rng.choices(parts, k=rng.randint(1, 14))) for _ in range(8)})
        names += [name + name for name in names[:2] if name + name not in names]
        labels = short_labels(names)
        assert len(set(labels.values())) == len(names)
        assert all(0 < cell_len(label) <= 24 for label in labels.values())
        assert short_labels(reversed(names)) == labels
