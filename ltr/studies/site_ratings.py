"""The ratings of a whole site, from whatever evidence its data folder holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.output import check_output, write_table
from ltr.features.ratings import shown_in
from ltr.index.reader import Index
from ltr.index.writing.edits import current_answers
from ltr.learn.labels.sources import read_labels
from ltr.learn.pipeline import Pipeline
from ltr.learn.recipe import Recipe
from ltr.progress import log
from ltr.public import notebook_html
from ltr.ratings.community import RatingSettings, mean_of, rate_community
from ltr.ratings.evidence import SiteRecord
from ltr.ratings.table import TextEstimator, estimate
from ltr.ratings.threads import Threads
from ltr.ratings.trueskill import conservative_score

EvidenceKind = Literal["threads", "crowds", "labels", "none"]

# The position in this list is 2 if the user is skilled, plus 1 if they choose hard questions.
_BEHAVIOURS = ("beginner", "striver", "harvester", "challenger")
FEWEST_CHOICES = 3
_CANDIDATES = 100
_CHECKED = {
    "trueskill": "trueskill",
    "irt_ability": "irt_ability",
    "responses": "number of answers",
}
_AS_APPEAL = {"mu": "appeal_mu", "sigma": "appeal_sigma", "games": "appeal_games"}
_AS_DIFFICULTY = {
    "hard_to_find": "irt_difficulty",
    "hard_to_find_se": "irt_difficulty_se",
    "find_discrimination": "irt_discrimination",
}
_MEANINGS = {
    "threads": "The evidence is who asked, who answered and whose answer was accepted or voted "
    "up. A question is hard for TrueSkill if it took a strong answerer or stumped a strong "
    "asker, and for IRT if able people's answers to it failed.",
    "crowds": "The data does not say whose answers won, so all the answerers of a category count "
    "as one user. That user wins against a question by answering it, by answering it three times, "
    "and by solving it. A difficult question here is one that is hard to get answered.",
    "labels": "The data has no winning answerers or differing answer counts, so judgments or "
    "clicks are the evidence and no user is rated. TrueSkill here is a question's appeal beside "
    "its neighbours in result lists. IRT difficulty is how often simple rankers fail to find it.",
    "none": "The data has no accepted or voted answers, no differing answer counts or statuses, "
    "and no labels. Every number is just the starting value, and says nothing about a question.",
}


@dataclass(frozen=True)
class Ratings:
    users: pd.DataFrame
    questions: pd.DataFrame  # A rating with no `games` or `responses` is estimated from the text.
    evidence: EvidenceKind
    settings: RatingSettings

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.evidence]

    @property
    def summary(self) -> pd.DataFrame:
        """How many users and questions were rated from their own games or responses."""
        tables = {"users": self.users, "questions": self.questions}
        rows = [
            (name, len(table), int((table["games"] > 0).sum()), int((table["responses"] > 0).sum()))
            for name, table in tables.items()
        ]
        return pd.DataFrame(rows, columns=["table", "rows", "with games", "with responses"])

    def reputation_check(self) -> pd.DataFrame:
        """Each score against reputation, among users who played; empty without reputations.

        `slope` and `intercept` are the least-squares regression of reputation on the score, and
        `p_value` is the two-sided test of that slope, which is also the test of `pearson`.
        """
        from scipy.stats import linregress

        if "reputation" not in self.users:
            return pd.DataFrame()
        users, rows = self.users[self.users["games"] > 0].dropna(subset="reputation"), []
        for score, name in _CHECKED.items():
            if len(users) > 2 and users[[score, "reputation"]].nunique().min() > 1:
                line = linregress(users[score], users["reputation"])
                spearman = users[score].rank().corr(users["reputation"].rank())
                rows.append(
                    {"score": name, "users": len(users), "pearson": line.rvalue}
                    | {"spearman": spearman, "slope": line.slope, "intercept": line.intercept}
                    | {"p_value": line.pvalue}
                )
        return pd.DataFrame(rows)

    def _repr_html_(self) -> str:
        check = self.reputation_check()
        hardest = self.questions[self.questions["games"] > 0].nlargest(10, "trueskill")
        against = ["Against reputation:", check] if len(check) else []
        return notebook_html(self.meaning, self.summary, *against, "Rated highest:", hardest)

    def write(self, folder: Path | str) -> None:
        tables = {
            Path(folder, "users.tsv"): self.users,
            Path(folder, "questions.tsv"): self.questions,
        }
        for path in tables:
            check_output(path)
        for path, table in tables.items():
            write_table(table.round(6), path)


def rate_site(index: Index, data: DataFolder, settings: RatingSettings | None = None) -> Ratings:
    settings = settings or RatingSettings()
    community = SiteRecord(index, current_answers(index, data.answers())).community()
    users, questions = rate_community(
        community, index.question_ids(np.arange(index.size)), settings
    )
    evidence: EvidenceKind = "threads"
    if isinstance(community, Threads):
        threshold = settings.vote_threshold
        threshold = community.vote_threshold() if threshold is None else threshold
        log.info("For IRT, an answer is right if accepted or voted above %g.", threshold)
        users = _with_behaviour(users, questions, community)
        if (profiles := data.users()) is not None:
            users = users.merge(profiles, how="left", on="user_id")
    else:
        users = users[users["games"] > 0].reset_index(drop=True)
        evidence = "crowds" if len(users) else "none"
        labelled = _label_columns(index, data, settings)
        if labelled is not None and evidence == "crowds":
            extra = labelled.drop(columns=["trueskill", "responses"])
            questions = questions.join(extra.rename(columns=_AS_APPEAL))
        elif labelled is not None:
            evidence = "labels"
            questions.update(labelled.rename(columns=_AS_DIFFICULTY))
    return Ratings(users, _with_estimates(questions, index, settings), evidence, settings)


def _label_columns(index: Index, data: DataFolder, settings: RatingSettings) -> pd.DataFrame | None:
    """Ratings from labels, indexed by doc, for the questions listed for a training query."""
    recipe = Recipe(["bm25"], retriever="bm25", candidates=_CANDIDATES)
    if (labels := read_labels(data, recipe)) is None:
        return None
    shown = shown_in(index, Pipeline(index, data, recipe, labels).candidates.labelled)
    return pd.DataFrame(shown.appeal(settings.trueskill) | shown.hardness(), shown.docs)


def _with_estimates(
    questions: pd.DataFrame, index: Index, settings: RatingSettings
) -> pd.DataFrame:
    estimator = TextEstimator(index)
    for rating, evidence, prior in (
        ("mu", "games", settings.trueskill.mu),
        ("irt_difficulty", "responses", 0.0),
    ):
        values, rated = questions[rating].to_numpy(copy=True), questions[evidence].to_numpy() > 0
        weights = estimator.fit(np.flatnonzero(rated), values[rated])
        estimates = estimate(weights, estimator.slots(np.flatnonzero(~rated)))
        values[~rated] = np.nan_to_num(estimates, nan=prior)
        questions[rating] = values
    scores = conservative_score(questions["mu"].to_numpy(), questions["sigma"].to_numpy())
    return questions.assign(trueskill=scores)


def _with_behaviour(users: pd.DataFrame, questions: pd.DataFrame, threads: Threads) -> pd.DataFrame:
    """Classify users by whether their skill, and their questions' difficulty, are above median."""
    rated = questions["games"].to_numpy()[threads.question] > 0
    authors, scores = (
        threads.author[rated],
        questions["trueskill"].to_numpy()[threads.question[rated]],
    )
    users = users.assign(chosen_difficulty=mean_of(scores, authors, threads.people)[: len(users)])
    regular = np.bincount(authors, minlength=threads.people)[: len(users)] >= FEWEST_CHOICES
    skilled, bold = (
        users[c] > users[c][regular].median() for c in ("trueskill", "chosen_difficulty")
    )
    return users.assign(behaviour=np.where(regular, np.take(_BEHAVIOURS, 2 * skilled + bold), ""))
