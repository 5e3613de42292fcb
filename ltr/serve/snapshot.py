"""One version of the index and its models, and the answers that they give."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.index.reader import Index
from ltr.index.search import Filter
from ltr.online.multileaving import MultileavedList
from ltr.retrieve.filters import parse_filter
from ltr.retrieve.given import same_queries
from ltr.search.searcher import DEFAULT_DEPTH
from ltr.serve.schemas import BadRequestError, Filters, Rerank, Search
from ltr.workspace import Workspace

Row = dict[str, Any]

_OFFERED_CATEGORIES = 300


@dataclass(frozen=True)
class Contents:
    """What the pages and the health check say about a snapshot."""

    questions: int
    generation: str
    versions: Mapping[str, str]  # Of each model, by its name.
    language: str
    categories: list[str]
    statuses: list[str]
    has_dates: bool

    def __str__(self) -> str:
        names = [f"{name} ({v})" if v else name for name, v in self.versions.items()]
        models = f"a live experiment of {', '.join(names)}" if len(names) > 1 else names[0]
        return f"{self.questions:,} questions with {models}"


@dataclass(frozen=True)
class Found:
    """A search's results, and what the log needs to know about the models behind them."""

    rows: list[Row]
    rankings: Mapping[str, list[str]]
    versions: Mapping[str, str]


class Snapshot:
    """It never changes, so a request ends on the index and models that it began with."""

    def __init__(self, workspace: Workspace, models: tuple[str, ...]) -> None:
        self._workspace, self._searchers = workspace, workspace.open(models)
        self._first = next(iter(self._searchers.values()))
        self.index = index = self._first.index
        self.contents = Contents(
            index.size,
            index.generation,
            {name: searcher.model.version for name, searcher in self._searchers.items()},
            str(index.settings.language),
            _largest_categories(index),
            index.statuses,
            not (np.isnan(index.created_at) & np.isnan(index.updated_at)).all(),
        )
        # One model describes all of an experiment's results, so that nothing tells which model
        # chose one. A model with ratings is preferred, because it knows each difficulty.
        some_ids = index.question_ids(np.arange(min(index.size, 100))).tolist()
        self._describer = max(
            self._searchers.values(),
            key=lambda searcher: np.isfinite(searcher.describe("", some_ids).difficulty).any(),
        )
        self._warm_up()

    def search(self, request: Search) -> Found:
        """In the order of `ltr rank`. Several models give a PPM list of their rankings."""
        text, only = request.q, _filter_of(request)
        details = {"explain": request.explain, "highlight": request.highlight}
        if len(self._searchers) == 1:
            results = self._first.search(text, depth=request.depth, only=only, **details)
            rankings = dict.fromkeys(self._searchers, results.question_ids)
        else:
            # PPM needs each model's rank even of a result that another model put on the page.
            rankings = {
                name: searcher.search(text, depth=DEFAULT_DEPTH, only=only).question_ids
                for name, searcher in self._searchers.items()
            }
            mixed = MultileavedList(rankings, length=request.depth)
            results = self._describer.describe(text, mixed.question_ids, **details)
        return Found(results.rows, rankings, self.contents.versions)

    def rerank(self, request: Rerank) -> list[Row]:
        """In the first model's order. Ids that the index lacks go last, without a score."""
        only, ids = _filter_of(request), np.array(list(dict.fromkeys(request.candidates)), object)
        # Unknown ids are set aside here, or the searcher's warning would print what was sent.
        known = self.index.docs_of(ids) >= 0
        scores: dict[str, float | None] = {}
        if known.any():
            asked = {"query_id": request.query_id}
            queries = pd.DataFrame([asked | {"text": request.q.strip(), "before": pd.NaT}])
            candidates = pd.DataFrame({**asked, "question_id": ids[known]}, dtype="str")
            has_lists = request.query_id and self.index.listing_count and self._workspace.has_data
            listed = same_queries(self._workspace.data, queries) if has_lists else ()
            run = self._first.rank(queries, candidates, listed=listed, only=only)
            scores.update(zip(run["question_id"].tolist(), run["score"].tolist(), strict=True))
        scores.update(dict.fromkeys(ids[~known]))
        return [
            {"question_id": question_id, "rank": rank, "score": score}
            for rank, (question_id, score) in enumerate(list(scores.items())[: request.depth], 1)
        ]

    def question(self, question_id: str, text: str) -> Row | None:
        """One question, with the words of the query `text` highlighted."""
        return next(iter(self._describer.describe(text, [question_id], highlight=True).rows), None)

    def _warm_up(self) -> None:
        """Answer each kind of request once, so that no visitor waits for a load or a compiler."""
        text = " ".join(self.index.terms(range(min(self.index.term_count, 3))))
        found = self.search(Search(q=text, explain=True, highlight=True))
        self.rerank(Rerank(q=text, candidates=[row["question_id"] for row in found.rows]))
        self.search(Search(q=text, category=self.contents.categories[:1], after="2000-01-01"))


def _largest_categories(index: Index) -> list[str]:
    """The categories and their upper levels that hold the most questions, sorted by name."""
    codes, sizes = index.category_codes, Counter[str]()
    counts = np.bincount(codes[codes >= 0], minlength=len(index.categories))
    for category, count in zip(index.categories, counts.tolist(), strict=True):
        levels = accumulate(map(str.strip, category.split(">")), "{} > {}".format)
        sizes.update(dict.fromkeys(levels, count))
    return sorted(name for name, _ in sizes.most_common(_OFFERED_CATEGORIES))


def _filter_of(request: Filters) -> Filter | None:
    """A form also sends the fields that were left empty, and those are no filter."""
    categories, statuses = (
        tuple(filter(str.strip, names)) for names in (request.category, request.status)
    )
    try:
        return _parsed_filter(categories, statuses, request.after.strip(), request.before.strip())
    except InputError as error:
        raise BadRequestError(str(error)) from error


_parsed_filter = lru_cache(maxsize=256)(parse_filter)
