"""The evidence for ratings in an indexed collection and its labels. Questions are its docs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.index.search import score
from ltr.ratings.community import Community, skill_columns
from ltr.ratings.contests import Contests
from ltr.ratings.crowds import Crowds
from ltr.ratings.items import discriminations
from ltr.ratings.rasch import fit_rasch
from ltr.ratings.threads import gather_threads
from ltr.ratings.trueskill import TrueSkillSettings
from ltr.storage import Array, Arrays

_SOLVED = {"solved": 1.0, "open": 0.0, "voting": 0.0}


def community_of(index: Index, answers: pd.DataFrame | None) -> Community:
    """Threads if any answers were accepted or voted on; otherwise each category's crowd."""
    dates = np.where(np.isnan(index.created_at), index.updated_at, index.created_at)
    answer_count = index.answer_count
    if answers is not None:
        docs = index.docs_of(answers["question_id"])
        if answers["accepted"].any() or answers["score"].nunique() > 1:
            return gather_threads(index.asker_ids(), dates, answers, docs)
        listed = np.bincount(docs[docs >= 0], minlength=index.size)
        answer_count = np.where(np.isnan(answer_count), listed, answer_count)
    solved = np.array([_SOLVED.get(status, np.nan) for status in [*index.statuses, ""]])
    names = [f"answerers of {name}" for name in [*index.categories, "uncategorised questions"]]
    crowd = index.category_codes % len(names)
    return Crowds.of(names, crowd, dates, answer_count, solved[index.status_codes])


@dataclass(frozen=True)
class Shown:
    """The (query, question) pairs that someone saw or judged, as contests among `docs`."""

    index: Index
    bags: Sequence[tuple[Array, Array]]  # Each query's terms and their weights.
    docs: Array
    contests: Contests

    def appeal(self, settings: TrueSkillSettings) -> Arrays:
        """TrueSkill's columns for `docs`."""
        return skill_columns(self.contests.games(), settings)

    def hardness(self) -> Arrays:
        """For `docs`: how often simple rankers miss them if relevant, and rank them high if not."""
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
        """A column of scores for each ranker, and a row for each examined pair."""
        index, examined = self.index, self.contests.examined
        docs = self.docs[self.contests.question[examined]]
        ends = np.searchsorted(self.contests.query[examined], np.arange(1, len(self.bags)))
        lists = zip(self.bags, np.split(docs, ends), strict=False)
        bm25 = [score(index, *bag, listed) for bag, listed in lists if len(listed)]
        return np.column_stack(
            [
                -examined,  # The order in which the pairs were listed.
                np.concatenate([np.empty(0), *bm25]),
                -index.distinct[docs, 0],  # A short title.
                index.view_count[docs],
                index.answer_count[docs],
                np.fmax(index.created_at[docs], index.updated_at[docs]),
            ]
        )
