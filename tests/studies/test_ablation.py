"""Made-up sites on which it is known where the ratings' gain comes from."""

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.studies.ablation import verdict

QUESTIONS, QUERIES, LISTED = 1_500, 150, 10


def ablate_site(folder, answers_to):
    """Every fifth question is relevant. Text tells nothing, and no two queries share a question."""
    random = np.random.default_rng(0)
    rows = [(n, *answer) for n in range(QUESTIONS) for answer in answers_to(n % 5 == 0, random)]
    answers = pd.DataFrame(rows, columns=["question_id", "user_id", "accepted", "score"])
    pairs = pd.DataFrame(
        {"query_id": np.arange(QUESTIONS) // LISTED, "question_id": range(QUESTIONS)}
    )
    tables = {
        "answers": answers,
        "questions": pairs[["question_id"]].assign(title="tax"),
        "queries": pd.DataFrame(
            {"query_id": range(QUERIES), "text": [f"tax w{n}" for n in range(QUERIES)]}
        ),
        "candidates": pairs.sample(frac=1, random_state=0).sort_values("query_id", kind="stable"),
        "qrels": pairs.assign(grade=(pairs["question_id"] % 5 == 0).astype(int)),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    recipe = ltr.Recipe(features=["bm25", "trueskill", "irt"], learner="linear")
    return ltr.Workspace(folder / ".ltr", folder).ablate(recipe, groups=["irt"], folds=2)


def votes_tell(relevant, random):
    first, second = random.choice(30, 2, replace=False)
    return [(first, 1, 10 * relevant + 1), (second, 0, 10 * relevant)]


def winners_tell(relevant, random):
    """An expert and a novice answer every question. The novice wins the relevant ones."""
    return [
        (f"expert{random.integers(5)}", int(not relevant), 0),
        (f"novice{random.integers(5)}", int(relevant), 0),
    ]


@pytest.mark.parametrize(
    ("answers_to", "source", "conclusion"),
    [(votes_tell, "votes on the thread", "no gain from"), (winners_tell, "who won", "does help")],
)
def test_the_gain_is_put_down_to_its_source(tmp_path, answers_to, source, conclusion):
    table = ablate_site(tmp_path, answers_to)
    gains = table.set_index("added")["gain"]
    steps = gains[["placebo ratings", "votes on the thread", "other queries' labels", "who won"]]
    assert steps.sum() == pytest.approx(gains["ratings"])
    assert steps[source] > 0.3
    assert steps.drop(source).abs().max() < 0.1
    assert conclusion in verdict(table)
