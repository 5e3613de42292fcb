"""Ratings as a model stores them: by question, by date, and estimated from text for the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ltr.index.format.words import Words
from ltr.index.keys import find, hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.ratings.community import Community
from ltr.ratings.evidence import SiteRecord
from ltr.storage import Array, Arrays

_WORDS = 16
# A word's slot comes from its hash, not its term id, so the weights stay valid after an update.
_SLOTS = 2**16
_NO_WORD, _CONSTANT = _SLOTS, _SLOTS + 1
_SAMPLE = 30_000
_RIDGE = 50.0
# A snapshot is taken whenever the site has grown by a quarter. Its date then depends on nothing
# that happened later, and all snapshots together cost at most five times the whole site.
_GROWTH = 1.25
_FIRST_SIZE = 8


class TextEstimator:
    """Rates a question that has no evidence, by ridge regression on its words and category."""

    def __init__(self, index: Index) -> None:
        self._index = index
        slots = hash_strings(f"category {name}" for name in index.categories) % _SLOTS
        self._category_slots = np.append(slots.astype(np.int32), _NO_WORD)

    def slots(self, docs: Array, words: Words | None = None) -> Array:
        """A row a question: its category, then the first words of its title and body."""
        index = self._index
        terms, starts = words or index.words(docs)
        slots = np.full((len(docs), _WORDS + 1), _NO_WORD, np.int32)
        slots[:, 0] = self._category_slots[index.category_codes[docs]]
        positions = starts[:, :1] + np.arange(_WORDS)
        present = positions < starts[:, 2:3]
        slots[:, 1:][present] = index.term_keys[terms[positions[present]]] & (_SLOTS - 1)
        return slots

    def fit(self, docs: Array, ratings: Array) -> Array:
        """Weights for `estimate`; with no ratings to learn from, its estimates are NaN."""
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import lsqr

        weights = np.zeros(_SLOTS + 2, np.float32)
        weights[_CONSTANT] = ratings.mean() if len(docs) else np.nan
        if len(docs):
            # The sample is chosen by key, so it does not depend on the index's history.
            keys = self._index.question_keys[docs]
            chosen = np.flatnonzero(
                keys <= np.partition(keys, most := min(_SAMPLE, len(keys)) - 1)[most]
            )
            slots = self.slots(docs[chosen])
            rows, columns = np.nonzero(slots != _NO_WORD)
            counts = csr_array(
                (np.ones(len(rows)), (rows, slots[rows, columns])), (len(slots), _SLOTS)
            )
            targets = ratings[chosen] - weights[_CONSTANT]
            weights[:_SLOTS] = lsqr(counts, targets, damp=_RIDGE**0.5, iter_lim=20)[0]
        return weights


def estimate(weights: Array, slots: Array) -> Array:
    return np.asarray(weights.take(slots).sum(axis=1) + weights[_CONSTANT])


@dataclass(frozen=True)
class RatingTable:
    """A row for each question: its rating, that rating's uncertainty, then any other columns.

    A rating that is NaN or absent is estimated from the text, and gets `prior_spread`.
    """

    index: Index
    estimator: TextEstimator
    name: str
    width: int
    prior_spread: float

    def save(self, docs: Array, columns: Sequence[Array]) -> Arrays:
        """There may be fewer than `width` columns; the others are then unknown."""
        values = np.stack(columns, axis=1, dtype=np.float32)
        rated = ~np.isnan(values[:, 0])
        kept = rated | ~np.isnan(values[:, 2:]).all(axis=1)
        return {
            f"{self.name}_keys": lookup_table(self.index.question_keys[docs[kept]]),
            f"{self.name}_values": values[kept],
            f"{self.name}_text": self.estimator.fit(docs[rated], values[rated, 0])[None],
        }

    def load(self, docs: Array, state: Mapping[str, Array], words: Words | None = None) -> Array:
        """Give the docs' `words` if they have been read already."""
        matrix = np.full((len(docs), self.width), np.nan, np.float32)
        values = state.get(f"{self.name}_values")
        if values is None or len(values) == 0:
            return matrix
        keys, rows = state[f"{self.name}_keys"]
        places, counts = find(keys, self.index.question_keys[docs])
        found = np.flatnonzero(counts)
        matrix[found, : values.shape[1]] = values.take(rows[places[found]].astype(int), axis=0)
        if len(unrated := np.flatnonzero(np.isnan(matrix[:, 0]))):
            words = words and Words(words.terms, words.starts[unrated])
            slots = self.estimator.slots(docs[unrated], words)
            matrix[unrated, 0] = estimate(state[f"{self.name}_text"][0], slots)
            matrix[unrated, 1] = self.prior_spread
        return matrix


def take_snapshots(
    record: SiteRecord, rate: Callable[[Community], Sequence[Array]], prior_spread: float
) -> Arrays:
    """The ratings at earlier dates, so that a dated query does not see later threads.

    `rate` gives a rating, its uncertainty and any other columns, for a community's questions.
    Each snapshot has a row for each earlier question, oldest first, and then one row that stands
    for every other question.
    """
    oldest_first = record.before(np.inf)
    counts = _FIRST_SIZE * _GROWTH ** np.arange(100)
    dates = np.unique(record.dates[oldest_first[counts[counts < len(oldest_first)].astype(int)]])
    dates = dates[dates > record.dates[oldest_first[0]]]
    tables = []
    for date in dates:
        table = np.stack(rate(record.community(date)), axis=1, dtype=np.float32)
        table = np.vstack([table, np.full_like(table[:1], np.nan)])
        if (rated := ~np.isnan(table[:, 0])).any():
            table[~rated, :2] = table[rated, 0].mean(), prior_spread
        tables.append(table)
    if not tables:
        return {}
    return {
        "snapshot_dates": dates,
        "snapshot_keys": lookup_table(record.index.question_keys[oldest_first]),
        "snapshot_starts": starts_of([len(table) for table in tables]),
        "snapshot_values": np.concatenate(tables),
    }


def as_of(dates: Array, question_keys: Array, state: Mapping[str, Array], width: int) -> Array:
    """Each question's row in the last snapshot up to its date. Before the first, all is unknown."""
    matrix = np.full((len(dates), width), np.nan, np.float32)
    if "snapshot_dates" in state:
        snapshots = np.searchsorted(state["snapshot_dates"], dates, "right") - 1
        known, values = snapshots >= 0, state["snapshot_values"]
        firsts = state["snapshot_starts"][snapshots[known]]
        lasts = state["snapshot_starts"][snapshots[known] + 1] - 1
        places = look_up(state["snapshot_keys"], question_keys[known])
        rows = np.where(places >= 0, np.minimum(firsts + places, lasts), lasts)
        matrix[known, : values.shape[1]] = values[rows]
    return matrix
