"""Generated runs of known quality, for the online experiments."""

import numpy as np
import pandas as pd

_TEAM_NOISE = (0.7, 0.82, 0.83, 3.0, 3.4)


def close_runs(runs, queries, depth, *, spread=0.3, seed=0):
    """Qrels on five grades, and an iterator of (name, run) from the most noisy to the least.

    Like real systems, the runs share most of their mistakes: each scores a question by its true
    quality, a common error, and an error of its own that is `spread` larger in the first run.
    """
    random = np.random.default_rng(seed)
    quality = random.normal(size=(queries, depth))
    common = quality + random.normal(size=quality.shape)
    scores = (
        common + noise * random.normal(size=quality.shape)
        for noise in np.linspace(0.7 + spread, 0.7, runs)
    )
    return _qrels_and_runs(quality, scores, random)


def team_runs(runs, queries, depth, *, seed=0):
    """As `close_runs`, but spread like the submissions to OpenLiveQ-2.

    On that task's leaderboard, three teams' Q-measures lay within 2% of the best (0.500), and the
    other entries were about a quarter lower (0.374 and 0.385). So there are three strong teams and
    two weak ones here. A team's runs share most of their mistakes, and get better one by one.
    """
    random = np.random.default_rng(seed)
    quality = random.normal(size=(queries, depth))
    common = quality + random.normal(size=quality.shape)
    teams = [common + noise * random.normal(size=quality.shape) for noise in _TEAM_NOISE]
    scores = (
        teams[number % len(teams)] + noise * random.normal(size=quality.shape)
        for number, noise in enumerate(np.linspace(2.0, 0.3, runs))
    )
    return _qrels_and_runs(quality, scores, random)


def _qrels_and_runs(quality, scores, random):
    queries, depth = quality.shape
    grades = np.digitize(quality, [0.5, 1.1, 1.6, 2.1])
    query_ids = pd.Index([f"OLQ-{query:04}" for query in range(queries)]).repeat(depth)
    numbers = random.permutation(queries * depth) + 10**10
    question_ids = "q" + pd.Index(numbers).astype("str")
    qrels = pd.DataFrame(
        {"query_id": query_ids, "question_id": question_ids, "grade": grades.ravel() * 1.0}
    )

    def generate():
        rank = np.tile(np.arange(1, depth + 1), queries)
        for number, score in enumerate(scores, 1):
            order = np.argsort(-score, axis=1)
            listed = question_ids[(order + depth * np.arange(queries)[:, None]).ravel()]
            run = {"query_id": query_ids, "question_id": listed, "rank": rank, "score": -1.0 * rank}
            yield f"run{number:02}", pd.DataFrame(run)

    return qrels, generate()
