"""What a data folder and its labels offer to the ratings. Questions are numbered as docs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.features.bm25 import retrieval_scores
from ltr.features.labelled import Labelled
from ltr.index.reader import Index
from ltr.ratings.community import Community, skill_columns
from ltr.ratings.contests import Contests
from ltr.ratings.crowds import Crowds
from ltr.ratings.items import discriminations
from ltr.ratings.rasch import fit_rasch
from ltr.ratings.threads import gather_threads
from ltr.ratings.trueskill import TrueSkillSettings
from ltr.retrieve.batch import Batch, offsets_of
from ltr.storage import Array, Arrays

_QUESTIONS_AT_ONCE = 20_000
_SOLVED = {"solved": 1.0, "open": 0.0, "voting": 0.0}


def community_of(index: Index, answers: pd.DataFrame | None) -> Community:
    """Threads where answers were accepted or voted on; otherwise each category's crowd."""
    dates = np.where(np.isnan(index.created_at), index.updated_at, index.created_at)
    answer_count = index.answer_count
    if answers is not None:
        docs = index.docs_of(answers["question_id"])
        if answers["accepted"].any() or answers["score"].nunique() > 1:
            return gather_threads(_asker_ids(index), dates, answers, docs)
        listed = np.bincount(docs[docs >= 0], minlength=index.size)
        answer_count = np.where(np.isnan(answer_count), listed, answer_count)
    solved = np.array([_SOLVED.get(status, np.nan) for status in [*index.statuses, ""]])
    names = [f"answerers of {name}" for name in [*index.categories, "uncategorised questions"]]
    crowd = index.category_codes % len(names)
    return Crowds.of(names, crowd, dates, answer_count, solved[index.status_codes])


def _asker_ids(index: Index) -> pd.Series:
    parts = np.split(
        np.arange(index.size), range(_QUESTIONS_AT_ONCE, index.size, _QUESTIONS_AT_ONCE)
    )
    return pd.concat([index.questions(docs)["asker_id"] for docs in parts], ignore_index=True)


@dataclass(frozen=True)
class Shown:
    """The labelled pairs that someone saw or judged, as contests among `docs`."""

    index: Index
    labelled: Labelled
    pairs: Array
    docs: Array
    contests: Contests

    @classmethod
    def of(cls, index: Index, labelled: Labelled, placebo_seed: int | None = None) -> "Shown":
        batch, pairs = labelled.batch, np.flatnonzero(labelled.weights > 0)
        question, docs = pd.factorize(batch.docs[pairs])
        contests = Contests(batch.query_of_pair[pairs], question, labelled.gains[pairs], len(docs))
        if placebo_seed is not None:
            contests = contests.placebo(np.random.default_rng(placebo_seed))
        return cls(index, labelled, pairs, docs, contests)

    def appeal(self, settings: TrueSkillSettings) -> Arrays:
        """TrueSkill's columns for `docs`."""
        return skill_columns(self.contests.games(), settings)

    def hardness(self) -> Arrays:
        """For `docs`, how hard simple rankers find it to find them, and to reject them."""
        columns = {}
        finding, rejecting = self.contests.responses(self._simple_rankers())
        for name, responses in (("find", finding), ("reject", rejecting)):
            fit = fit_rasch(responses)
            tried, _ = responses.item_counts()
            columns[f"hard_to_{name}"] = np.where(tried > 0, fit.difficulty, np.nan)
            columns[f"hard_to_{name}_se"] = fit.difficulty_error
            if name == "find":
                columns["find_discrimination"] = discriminations(responses, fit.ability)
                columns["responses"] = tried
        return columns

    def _simple_rankers(self) -> Array:
        index, whole = self.index, self.labelled.batch
        pairs = self.pairs[self.contests.examined]
        sizes = np.bincount(whole.query_of_pair[pairs], minlength=len(whole.queries))
        docs = whole.docs[pairs]
        batch = Batch(whole.queries, offsets_of(sizes), docs)
        return np.column_stack(
            [
                -pairs,  # The order of the list.
                retrieval_scores(index, batch),
                -index.distinct[docs, 0],
                index.view_count[docs],
                index.answer_count[docs],
                np.fmax(index.created_at[docs], index.updated_at[docs]),
            ]
        )
