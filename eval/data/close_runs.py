"""Generated runs of known, evenly spaced quality, for the online experiments."""

import numpy as np
import pandas as pd


def close_runs(runs, queries, depth, *, spread=0.3, seed=0):
    """Qrels on five grades, and an iterator of (name, run) from the most noisy to the least.

    Like real systems, the runs share most of their mistakes: each scores a question by its true
    quality, a common error, and an error of its own that is `spread` larger in the first run.
    """
    random = np.random.default_rng(seed)
    quality = random.normal(size=(queries, depth))
    grades = np.digitize(quality, [0.5, 1.1, 1.6, 2.1])
    common = quality + random.normal(size=quality.shape)
    query_ids = pd.Index([f"OLQ-{query:04}" for query in range(queries)]).repeat(depth)
    numbers = random.permutation(queries * depth) + 10**10
    question_ids = "q" + pd.Index(numbers).astype("str")
    qrels = pd.DataFrame(
        {"query_id": query_ids, "question_id": question_ids, "grade": grades.ravel() * 1.0}
    )

    def generate():
        rank = np.tile(np.arange(1, depth + 1), queries)
        for number, noise in enumerate(np.linspace(0.7 + spread, 0.7, runs), 1):
            order = np.argsort(-(common + noise * random.normal(size=quality.shape)), axis=1)
            listed = question_ids[(order + depth * np.arange(queries)[:, None]).ravel()]
            run = {"query_id": query_ids, "question_id": listed, "rank": rank, "score": -1.0 * rank}
            yield f"run{number:02}", pd.DataFrame(run)

    return qrels, generate()
