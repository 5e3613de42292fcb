"""How often an online experiment calls any pair significant when it should call none.

    python -m eval.quality.null_online

The first rows have runs of unequal quality and clicks that ignore relevance. In the last rows the
clicks follow relevance, but the runs are equally good across queries, and each experiment
draws new queries: only the tests "across queries" should then stay silent.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from eval.data.close_runs import close_runs
from ltr.clicks.users import User
from ltr.online.experiment import OPENLIVEQ2, Design, simulate_phases
from ltr.online.methods.pool import Rankings
from ltr.online.multileaving import METHODS
from ltr.online.simulation.traffic import Traffic, Visits
from ltr.parallel import map_threads
from ltr.report.render.text import print_table

QUERIES, DEPTH = 50, 30


def world(runs, user, spread, *, skewed=False, seed=0):
    qrels, generated = close_runs(runs, QUERIES, DEPTH, spread=spread, seed=seed)
    generated, queries = dict(generated), user.queries(qrels)
    rankings = Rankings.of_runs(generated.values(), queries)
    frequencies = {query: 1 / place for place, query in enumerate(queries, 1)} if skewed else None
    return list(generated), rankings, Traffic.over(rankings, user, qrels, frequencies)


def false_alarms(case, world_of, design, repeats):
    def alarms(seed):
        names, rankings, traffic = world_of(seed)
        method = METHODS[design.method](rankings, design.length)
        visits = Visits.of(method, traffic, np.random.default_rng([1, seed]))
        phases = simulate_phases(names, visits, design)
        pairs = pd.concat(phase.pairs for phase in phases)
        return pairs[["significant", "significant_at_large"]].any()

    row = {"case": case, "method": design.method, "runs": len(world_of(0)[0])}
    row |= {
        "impressions": design.impressions,
        "phases": 2 if design.top_k else 1,
        "repeats": repeats,
    }
    counts = sum(map_threads(alarms, range(repeats)))
    for scope, count in zip(("these queries", "across queries"), counts, strict=True):
        low, high = binomtest(count, repeats).proportion_ci()
        row[scope] = f"{count / repeats:.1%} ({low:.1%}–{high:.1%})"
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=1000, help="slower cases take a share")
    repeats = parser.parse_args().repeats
    blind = {runs: world(runs, User("random"), spread=2) for runs in (2, 10, 61)}
    cases = [
        (2, Design(5000), 1),
        (10, Design(300), 1),
        (10, Design(5000), 1),
        (10, Design(5000, top_k=4), 1),
        (61, Design(20_000), 5),
        (61, OPENLIVEQ2, 20),
        *((10, Design(5000, method=name), 10) for name in METHODS if name != "ppm"),
    ]
    rows = [
        false_alarms(
            "blind clicks", lambda _, runs=runs: blind[runs], design, max(repeats // share, 1)
        )
        for runs, design, share in cases
    ]
    for case, skewed in (("equal runs", False), ("equal runs, Zipf traffic", True)):

        def equal_runs(seed, skewed=skewed):
            return world(5, User("navigational"), spread=0, skewed=skewed, seed=seed)

        rows.append(false_alarms(case, equal_runs, Design(10_000), max(repeats // 3, 1)))
    print_table(
        pd.DataFrame(rows), title="Simulated experiments with any significant pair (95% interval)"
    )


if __name__ == "__main__":
    main()
