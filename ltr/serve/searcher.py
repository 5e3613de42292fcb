"""Answers from one index and its models: the order of `ltr rank`, or a PPM list of several."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.index.reader import Index
from ltr.index.search import Filter
from ltr.index.segment import FIELDS
from ltr.online.multileaving import MultileavedList
from ltr.query.analysis import analyse_one
from ltr.query.query import Query
from ltr.retrieve.batch import Batch, offsets_of
from ltr.retrieve.filters import parse_filter
from ltr.search.highlight import marks_by_field, telling_words
from ltr.search.results import Hits
from ltr.search.searcher import DEFAULT_DEPTH, Searcher
from ltr.serve.schemas import Filters, Ranked, Rerank, Result, Search
from ltr.storage import Array

Found = tuple[list[Result], dict[str, list[str]]]  # Also each model's ranking, for the log.

_EPOCH = datetime(1970, 1, 1)
_OFFERED_CATEGORIES = 300


class BadRequestError(InputError):
    """A visitor's mistake. Only these messages are sent back: the others may name files."""


@dataclass(eq=False)
class ServedModels:
    """A swap replaces it whole, so a request ends on the index and models that it began with."""

    index: Index
    engines: Mapping[str, Searcher]
    versions: Mapping[str, str]
    elsewhere: Callable[[Search], Found | None] | None = None  # Its copies in other processes.

    @property
    def is_experiment(self) -> bool:
        return len(self.engines) > 1

    def search(self, request: Search) -> Found:
        if self.elsewhere and (answer := self.elsewhere(request)):
            return answer
        query, only = self._analysed(request.q), _filter_of(request)
        # PPM's credit needs each model's rank of a result that only another one put on the page.
        depth = max(request.depth, DEFAULT_DEPTH) if self.is_experiment else request.depth
        found = {name: Hits.find(one, query, depth, only) for name, one in self.engines.items()}
        rankings = {name: self._ids(hits.docs) for name, hits in found.items()}
        if self.is_experiment:
            ids = MultileavedList(rankings, length=request.depth).question_ids
            hits = self._unscored(query, self.index.docs_of(ids))
        else:
            (ids,), (hits,) = rankings.values(), found.values()
        results = self._results(hits, ids, request.highlight)
        if request.explain and results:
            for result, words in zip(results, hits.matched(), strict=True):
                result.matched = words
            if not self.is_experiment:
                parts = hits.contributions()
                for result, row in zip(results, parts.to_numpy().tolist(), strict=True):
                    result.contributions = dict(zip(parts.columns, row, strict=True))
        return results, rankings

    def rerank(self, request: Rerank, listed: Collection[str] = ()) -> list[Ranked]:
        """By the first model. `listed` is as in `Searcher.rank`."""
        only, ids = _filter_of(request), np.array(list(dict.fromkeys(request.candidates)), object)
        # Unknown ids are set aside here, or the engine would print what a visitor sent.
        known = self.index.docs_of(ids) >= 0
        scores: dict[str, float | None] = {}
        if known.any():
            asked = {"query_id": request.query_id}
            queries = pd.DataFrame([asked | {"text": request.q.strip(), "before": pd.NaT}])
            candidates = pd.DataFrame({**asked, "question_id": ids[known]}, dtype="str")
            run = self._first.rank(queries, candidates, listed=listed, only=only)
            scores.update(zip(run["question_id"].tolist(), run["score"].tolist(), strict=True))
        scores.update(dict.fromkeys(ids[~known]))
        return [
            Ranked(question_id=question_id, rank=rank, score=score)
            for rank, (question_id, score) in enumerate(list(scores.items())[: request.depth], 1)
        ]

    def question(self, question_id: str, text: str = "") -> Result | None:
        """One question, with the words of the query `text` highlighted."""
        docs = self.index.docs_of([question_id])
        if docs[0] < 0:
            return None
        return self._results(self._unscored(self._analysed(text), docs), [question_id], True)[0]

    @cached_property
    def categories(self) -> list[str]:
        """The categories and upper levels that hold the most questions, sorted."""
        codes, sizes = self.index.category_codes, Counter[str]()
        counts = np.bincount(codes[codes >= 0], minlength=len(self.index.categories))
        for category, count in zip(self.index.categories, counts.tolist(), strict=True):
            levels = accumulate(map(str.strip, category.split(">")), "{} > {}".format)
            sizes.update(dict.fromkeys(levels, count))
        return sorted(name for name, _ in sizes.most_common(_OFFERED_CATEGORIES))

    @cached_property
    def has_dates(self) -> bool:
        return not (np.isnan(self.index.created_at) & np.isnan(self.index.updated_at)).all()

    def warm_up(self) -> None:
        """Answer each kind of request once, so that no visitor waits for a load or a compiler."""
        for engine in self.engines.values():
            engine.warm_up()
        text = " ".join(self.index.terms(range(min(self.index.term_count, 3))))
        results, _ = self.search(Search(q=text, explain=True, highlight=True))
        self.rerank(Rerank(q=text, candidates=[result.question_id for result in results]))
        self.search(Search(q=text, category=self.categories[:1], after="2000-01-01"))

    @property
    def _first(self) -> Searcher:
        return next(iter(self.engines.values()))

    def _analysed(self, text: str) -> Query:
        return analyse_one(self.index, text.strip(), self._first.synonyms)

    def _ids(self, docs: Array) -> list[str]:
        return self.index.question_ids(docs).tolist()

    def _unscored(self, query: Query, docs: Array) -> Hits:
        """One model describes every result, so nothing tells which of them chose it."""
        batch, places = Batch([query], offsets_of([len(docs)]), docs), np.arange(len(docs))
        scores = np.full(len(docs), np.nan)
        views = [Hits(engine, batch, places, scores) for engine in self.engines.values()]
        return next((hits for hits in views if np.isfinite(hits.difficulty()).any()), views[0])

    def _results(self, hits: Hits, ids: list[str], highlight: bool) -> list[Result]:
        rows = zip(ids, hits.docs.tolist(), hits.scores, hits.difficulty(), strict=True)
        results = [
            Result(
                question_id=question_id,
                rank=rank,
                score=_known(score, float),
                difficulty=_known(difficulty, float),
                **_stored(self.index, doc),
            )
            for rank, (question_id, doc, score, difficulty) in enumerate(rows, 1)
        ]
        if highlight:
            words = telling_words(self.index, hits.batch.queries[0])
            for result, doc in zip(results, hits.docs.tolist(), strict=True):
                texts = {field: getattr(result, field) for field in FIELDS}
                result.highlights = marks_by_field(self.index, doc, texts, words)
        return results


def _stored(index: Index, doc: int) -> dict[str, Any]:
    """Read from the arrays, as a frame of ten rows costs about as much as the search."""
    category, status = index.category_codes[doc], index.status_codes[doc]
    return {
        **{field: index.text(doc, number) for number, field in enumerate(FIELDS)},
        "category": index.categories[category] if category >= 0 else "",
        "status": index.statuses[status] if status >= 0 else "",
        "created_at": _known(index.created_at[doc], _moment),
        "updated_at": _known(index.updated_at[doc], _moment),
        "answer_count": _known(index.answer_count[doc], int),
        "view_count": _known(index.view_count[doc], int),
    }


def _known(number: float, convert: Callable[[float], Any]) -> Any:
    return convert(number) if math.isfinite(number) else None


def _moment(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def _filter_of(request: Filters) -> Filter | None:
    """A form sends a field that was left empty, which is no filter."""
    categories, statuses = (
        tuple(filter(str.strip, names)) for names in (request.category, request.status)
    )
    try:
        return _parsed_filter(categories, statuses, request.after.strip(), request.before.strip())
    except InputError as error:
        raise BadRequestError(str(error)) from error


_parsed_filter = lru_cache(maxsize=256)(parse_filter)
