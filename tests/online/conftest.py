import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ltr.online.live import ExperimentLog


@pytest.fixture
def log(tmp_path):
    with ExperimentLog(tmp_path / "ログ #1?" / "live.db") as log:
        yield log


@pytest.fixture(scope="session")
def plain_ppm():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("plain_ppm.py"))))


@pytest.fixture(scope="session")
def world():
    """Qrels for 40 queries, and four runs from best to worst."""
    random = np.random.default_rng(0)
    pairs = pd.MultiIndex.from_product([range(40), range(20)], names=["query_id", "question_id"])
    qrels = pairs.to_frame(index=False).astype("str")
    qrels["grade"] = random.choice(3, len(qrels), p=[0.7, 0.2, 0.1]).astype(float)
    runs = {
        name: qrels.assign(score=qrels["grade"] + noise * random.normal(size=len(qrels)))
        for name, noise in (("best", 0.2), ("good", 0.9), ("poor", 2.5), ("worst", 50))
    }
    return runs, qrels
