"""Skills and difficulties from a site's threads or crowds, as named columns."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_dtype

from ltr.data.folder import open_folder
from ltr.data.layouts import ANSWER_FACTS
from ltr.data.tables.reader import read_rows, rows_frame
from ltr.errors import InputError
from ltr.public import as_frame, public
from ltr.ratings.items import Responses, discriminations
from ltr.ratings.rasch import fit_rasch
from ltr.ratings.threads import Threads, gather_threads, seconds
from ltr.ratings.trueskill import Games, TrueSkillSettings, play
from ltr.storage import Array, Arrays

_ANSWERS_TO_REACH = (1, 3)


@dataclass(frozen=True)
class Crowds:
    """Without user ids, each question plays against its category's answerers as one person.

    The answerers win by giving the question one answer, by giving it three, and by solving it.
    """

    names: list[str]
    crowd: Array  # By question: its position in `names`.
    order: Array  # The questions, oldest first.
    won: Array  # (questions, challenges): 1 where the answerers won, NaN where it is not known.

    @classmethod
    def of(
        cls, names: list[str], crowd: Array, dates: Array, answer_count: Array, solved: Array
    ) -> "Crowds":
        """`solved` is 1, 0 or NaN. A challenge that always ends the same way is left out."""
        reached = [np.heaviside(answer_count - count, 1) for count in _ANSWERS_TO_REACH]
        won = np.column_stack([*reached, solved]).astype(np.float32)
        telling = (won == 0).any(axis=0) & (won == 1).any(axis=0)
        return cls(names, crowd, np.argsort(dates, kind="stable"), won[:, telling])

    @property
    def people(self) -> int:
        return len(self.names)

    def responses(self) -> Responses:
        question, challenge = np.nonzero(~np.isnan(self.won))
        correct = self.won[question, challenge] > 0
        return Responses(self.crowd[question], question, correct, self.people, len(self.crowd))

    def games(self) -> Games:
        """Questions are numbered after the crowds."""
        played = replace(self, crowd=self.crowd[self.order], won=self.won[self.order]).responses()
        crowd, question = played.respondent, self.order[played.item] + self.people
        winners = np.where(played.correct, crowd, question)
        return Games(winners, crowd + question - winners, self.people + len(self.crowd))

    def placebo(self, random: np.random.Generator) -> "Crowds":
        """The same challenges, with their outcomes shuffled."""
        won = self.won.copy()
        for outcomes in won.T:
            known = ~np.isnan(outcomes)
            outcomes[known] = random.permutation(outcomes[known])
        return replace(self, won=won)


Community = Threads | Crowds


@public
@dataclass(frozen=True)
class RatingSettings:
    """How users and questions are rated.

    trueskill: a `TrueSkillSettings`.
    vote_threshold: for IRT, an answer with more votes is right even if it was not accepted. By
        default it is the site's 90th percentile.
    half_life: the share of the threads over which an answer's weight in its author's ability
        halves.
    """

    trueskill: TrueSkillSettings = field(default_factory=TrueSkillSettings)
    vote_threshold: float | None = None
    half_life: float = 0.25

    def __post_init__(self) -> None:
        if not self.half_life > 0:
            raise InputError("the half-life must be above 0; inf weighs all answers alike")
        if self.vote_threshold is not None and np.isnan(self.vote_threshold):
            raise InputError("the vote threshold must be a number")


def rate_by_trueskill(community: Community, settings: RatingSettings) -> tuple[Arrays, Arrays]:
    """Columns for the people, and for the questions."""
    columns = play(community.games(), settings.trueskill).items()
    people = community.people
    return {name: c[:people] for name, c in columns}, {name: c[people:] for name, c in columns}


def rate_by_irt(community: Community, settings: RatingSettings) -> tuple[Arrays, Arrays]:
    """Columns for the people, and for the questions."""
    if isinstance(community, Threads):
        responses = community.responses(settings.vote_threshold)
        weights = community.recency(settings.half_life)
        practice = np.log1p(np.bincount(community.author, weights, community.people))
        fit = fit_rasch(responses, weights, practice, community.further_marks())
        slopes = discriminations(responses, fit.ability)
    else:  # Each question has one respondent, so its discrimination cannot be measured.
        responses = community.responses()
        fit, slopes = fit_rasch(responses), np.full(responses.items, np.nan)
    tried, right = responses.respondent_counts()
    people = {"irt_ability": fit.ability, "irt_ability_se": fit.ability_error}
    questions = {"irt_difficulty": fit.difficulty, "irt_difficulty_se": fit.difficulty_error}
    return (
        {**people, "responses": tried, "right": right},
        {**questions, "irt_discrimination": slopes, "responses": responses.item_counts()[0]},
    )


def mean_of(values: Array, owner: Array, owners: int) -> Array:
    """Each owner's mean value, NaN for one with none."""
    counts = np.bincount(owner, minlength=owners)
    return np.asarray(np.bincount(owner, values, owners) / np.where(counts > 0, counts, np.nan))


def threads_of(questions: pd.DataFrame, answers: pd.DataFrame) -> Threads:
    """From the frames of a data folder. Answers to questions that are not given are left out."""
    ids = pd.concat([questions["question_id"], answers["question_id"]], ignore_index=True)
    own, answered = np.split(pd.factorize(ids)[0], [len(questions)])
    if (own != np.arange(len(own))).any():
        raise InputError("each question must be listed once, with an id")
    answered[answered >= len(own)] = -1
    return gather_threads(
        questions["asker_id"], seconds(questions["created_at"]), answers, answered
    )


def rate_community(
    community: Community, question_ids: pd.Series, settings: RatingSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of users (or crowds), and the table of questions."""
    skills, strengths = rate_by_trueskill(community, settings)
    abilities, difficulties = rate_by_irt(community, settings)
    names = community.user_ids if isinstance(community, Threads) else community.names
    columns = {name: column[: len(names)] for name, column in (skills | abilities).items()}
    users = pd.DataFrame({"user_id": pd.Series(names, dtype="str"), **columns})
    questions = pd.DataFrame({"question_id": question_ids.array, **strengths, **difficulties})
    return users, questions


@public
def rate_threads(
    questions: pd.DataFrame | Path | str,
    answers: pd.DataFrame | Path | str,
    settings: RatingSettings | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ratings of the users, and those of the questions, without an index or text estimates.

    questions: `question_id, asker_id, created_at`, as `open_folder` reads them.
    answers: `question_id, user_id, created_at, accepted, score`.
    settings: a `RatingSettings`.
    """
    asked = ["question_id", "asker_id", "created_at"]
    answered = ["question_id", "user_id", "created_at", "accepted", "score"]
    questions = as_frame(questions, lambda p: open_folder(p).questions(), "the questions", asked)
    answers = as_frame(
        answers,
        lambda p: rows_frame(read_rows(Path(p), ANSWER_FACTS, None)),
        "the answers",
        answered,
    )
    kinds = [questions["created_at"].dtype, answers["created_at"].dtype]
    if not all(map(is_datetime64_dtype, kinds)) or answers["accepted"].dtype.kind not in "biu":
        raise InputError(
            "created_at must hold dates without a time zone, and accepted True or False; convert "
            "those columns, or give the files' paths"
        )
    threads = threads_of(questions, answers)
    return rate_community(threads, questions["question_id"], settings or RatingSettings())
