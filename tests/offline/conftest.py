import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def random_task():
    """Makes (runs, qrels): lists of unequal length, partly judged, as good as `skills` say."""

    def make(seed, skills=(1.0,), queries=25, pool=30):
        random = np.random.default_rng(seed)
        pairs = pd.DataFrame(
            [(f"q{query}", f"d{question}") for query in range(queries) for question in range(pool)],
            columns=["query_id", "question_id"],
        )
        grades = random.choice(4, len(pairs), p=[0.6, 0.2, 0.1, 0.1]).astype(float)
        grades[::pool] = 3
        judged = (random.random(len(pairs)) < 0.7) | (pairs["question_id"] == "d0")
        runs = []
        for skill in skills:
            run = pairs.assign(score=skill * grades + random.normal(size=len(pairs)))
            run = run.sort_values(["query_id", "score"], ascending=[True, False])
            run["rank"] = run.groupby("query_id").cumcount() + 1
            lengths = np.repeat(random.integers(3, pool + 1, queries), pool)
            runs.append(run[run["rank"] <= lengths].reset_index(drop=True))
        return runs, pairs.assign(grade=grades)[judged]

    return make
