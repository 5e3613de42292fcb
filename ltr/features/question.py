"""What is known of a question apart from its text."""

from functools import cached_property

import numpy as np

from ltr.features.batch import Batch
from ltr.features.group import Feature, FeatureGroup, State
from ltr.storage import Array

_STATUSES = ("open", "voting", "solved")
_DAY = 86_400.0


def _either(first: Array, second: Array | float) -> Array:
    return np.where(np.isnan(first), second, first)


def batch_dates(batch: Batch) -> Array:
    """The date of each pair's query in Unix seconds, or NaN."""
    if "dates" not in batch.memo:
        dates = np.array([query.before for query in batch.queries], "M8[ms]")
        seconds = (dates - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        batch.memo["dates"] = seconds[batch.query_of_pair]
    return np.asarray(batch.memo["dates"])


class QuestionGroup(FeatureGroup):
    """The OpenLiveQ organisers' features 69 to 77."""

    name = "question"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("answers", "number of answers"),
            Feature("log_answers", "ln(answers+1)"),
            Feature("views", "number of views", direction=1),
            Feature("log_views", "ln(views+1)", direction=1),
            *(Feature(f"is_{status}", f"1 if the status is {status}") for status in _STATUSES),
            Feature("rank", "the present engine's rank", needs="rank", direction=-1),
            Feature("log_updated", "ln(Unix time of the last update)"),
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        index, docs = self.index, batch.docs
        answers, views = index.answer_count[docs], index.view_count[docs]
        is_status = np.array([[name == s for name in _STATUSES] for s in (*index.statuses, "")])
        updated = _either(index.updated_at[docs], index.created_at[docs])
        return np.array(
            [
                answers,
                np.log1p(answers),
                views,
                np.log1p(views),
                *is_status[index.status_codes[docs]].T,
                np.full(len(docs), np.nan) if batch.ranks is None else batch.ranks,
                np.log(np.maximum(updated, 1)),
            ],
            np.float32,
        ).T


class PopularityGroup(FeatureGroup):
    name = "popularity"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("log_age", "ln(its age in days + 1) at the query's date, or the newest one's"),
            Feature("view_rate", "ln(views a day) since it was asked", direction=1),
            Feature("views_lead", "ln(views+1) less the candidates' median", direction=1),
            Feature("answers_lead", "ln(answers+1) less the candidates' median"),
            Feature("age_lead", "ln(age in days + 1) less the candidates' median"),
        ]

    @cached_property
    def _newest(self) -> float:
        return float(np.fmax.reduce(_either(self.index.created_at, self.index.updated_at)))

    def compute(self, batch: Batch, state: State) -> Array:
        index, docs = self.index, batch.docs
        asked = _either(index.created_at[docs], index.updated_at[docs])
        now = _either(batch_dates(batch), self._newest)
        age = np.log1p(np.maximum(now - asked, 0) / _DAY)
        views = np.log1p(index.view_count[docs])
        view_rate = views - np.log((self._newest - asked) / _DAY + 30)
        leads = (views, np.log1p(index.answer_count[docs]), age)
        return np.column_stack([age, view_rate, *(_above_median(lead, batch) for lead in leads)])


def _above_median(values: Array, batch: Batch) -> Array:
    """Values less the median of their query's known ones."""
    centred = values.astype(np.float32)
    for _, pairs in batch.spans():
        known = values[pairs][~np.isnan(values[pairs])]
        if len(known):
            centred[pairs] -= np.partition(known, len(known) // 2)[len(known) // 2]
    return centred
