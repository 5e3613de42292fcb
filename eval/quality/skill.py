"""Do the ratings measure skill? Against reputation, and on who wins later threads."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.offline.significance import mean_interval
from ltr.ratings.community import rate_threads
from ltr.report.render.text import print_table
from ltr.studies.site_ratings import rate_site
from ltr.workspace import Workspace

EARLIER_SHARE = 0.8
# Made-up acceptances and answers. The rival is whichever smoothing does best on the test itself.
SMOOTHINGS = ((1, 2), (1, 3), (1, 5), (1, 10), (0, 5))


def user_scores(questions: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """What `ltr ratings` gives by default, beside counts and rates, for those who answered."""
    users, _ = rate_threads(questions, answers)
    scores = users.query("responses > 0").set_index("user_id")[["trueskill", "irt_ability"]]
    given = answers[answers["question_id"].isin(questions["question_id"])]
    record = given.groupby("user_id")["accepted"].agg(["sum", "size"])
    smoothed = {
        f"({won} + accepted) / ({tried} + answers)": (won, tried) for won, tried in SMOOTHINGS
    }
    return scores.assign(
        **{
            name: (record["sum"] + won) / (record["size"] + tried)
            for name, (won, tried) in smoothed.items()
        },
        **{"accepted answers": record["sum"], "answers": record["size"]},
    )


def later_pairs(questions: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each thread's accepted answerer and each other named answerer."""
    answers = answers[answers["question_id"].isin(questions["question_id"])]
    answers = answers[~answers["user_id"].isin(["", "-1"])]
    winners, others = (
        answers.loc[answers["accepted"] == won, ["question_id", "user_id"]].drop_duplicates()
        for won in (True, False)
    )
    pairs = winners.merge(others, on="question_id", suffixes=("", "_other"))
    return pairs[pairs["user_id"] != pairs["user_id_other"]]


def accuracy(scores: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """A tie counts a half, and a newcomer is below everyone. Intervals are over threads."""
    own, other = (
        scores.reindex(pairs[side]).fillna(-1e9).to_numpy() for side in ("user_id", "user_id_other")
    )
    right = pd.DataFrame((np.sign(own - other) + 1) / 2, pairs["question_id"], scores.columns)
    rival = right.filter(like="/").mean().idxmax()
    rows = []
    for name, column in right.items():
        leads = (column - right[rival]).groupby("question_id").agg(["sum", "size"])
        lead = leads["sum"].sum() / len(right)
        # The lead is a ratio of sums over threads; these are its linearised terms.
        terms = lead + (leads["sum"] - lead * leads["size"]) / leads["size"].mean()
        rows.append((name, column.mean(), lead, *mean_interval(terms.to_numpy())))
    return pd.DataFrame(rows, columns=["score", "right", "lead over the best rate", "low", "high"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data folder with answers and their authors")
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(scratch, parser.parse_args().data)
        check = rate_site(workspace.index(), workspace.data).reputation_check()
        questions, answers = workspace.data.questions(), workspace.data.answers()
    print_table(check, title="Correlation with reputation, all threads")

    questions = questions.sort_values("created_at", kind="stable", ignore_index=True)
    cut = int(EARLIER_SHARE * len(questions))
    scores, pairs = user_scores(questions[:cut], answers), later_pairs(questions[cut:], answers)
    known = pairs[["user_id", "user_id_other"]].isin(set(scores.index)).all(axis=1)
    for name, some in (("both answered before", pairs[known]), ("all", pairs)):
        title = f"Naming the accepted answerer in the last fifth: {len(some):,} pairs ({name})"
        print()
        print_table(accuracy(scores, some), title=title)


if __name__ == "__main__":
    main()
