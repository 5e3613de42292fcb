"""One version of the index and its models, and the answers that they give."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from fastapi import HTTPException

from ltr.data.questions.answers import answers_of
from ltr.data.tables.values import category_paths
from ltr.features.batch import run_frame
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, allowed
from ltr.online.multileaving import MultileavedList
from ltr.query.operators import parse
from ltr.query.spelling.kana import fold
from ltr.retrieve.given import match_given, same_queries
from ltr.search.searcher import DEFAULT_DEPTH
from ltr.serve.schemas import MAX_DEPTH, Draft, Listing, Rerank, Search, Suggest
from ltr.serve.settings import Pin
from ltr.workspace import Workspace

Row = dict[str, Any]

_OFFERED_CATEGORIES = 300
_NO_SUCH_QUESTION = "there is no such question"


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
            _statuses_to_offer(index),
            not (np.isnan(index.created_at) & np.isnan(index.updated_at)).all(),
        )
        # One model describes all of an experiment's results, so that nothing tells which model
        # chose one. That with the most features is the likeliest to know each difficulty.
        self._describer = max(self._searchers.values(), key=lambda one: len(one.features.groups))
        self._words_of_pin = cache(partial(_words, index))
        self._warm_up()

    def search(self, request: Search, pins: Sequence[Pin] = ()) -> Row:
        """Any pinned questions, then the order of `ltr rank` or a PPM list of several models.

        Beside the fields of `Results`, it gives the models' `rankings` and `versions` for the log.
        """
        text, only, depth = request.q, request.only, request.depth
        details = request.model_dump(include={"explain", "highlight", "as_typed"})
        if not text.strip():
            return self._browse(request, only)
        # One more shows whether the list goes on. Past MAX_DEPTH it could change the order.
        wanted, is_experiment = min(depth + 1, MAX_DEPTH), len(self._searchers) > 1
        options: dict[str, Any] = details | {"depth": wanted}
        if is_experiment:  # PPM needs each model's rank even of what another model put on the page.
            options = {"depth": DEFAULT_DEPTH, "as_typed": request.as_typed}
        found = {
            name: searcher.search(text, only=only, **options)
            for name, searcher in self._searchers.items()
        }
        results = max(found.values(), key=len)
        pinned = self._pinned(pins, [text, results.corrected or ""], only)[:wanted]
        rankings = {
            name: [question for question in one.question_ids if question not in pinned]
            for name, one in found.items()
        }
        rows = self._describer.describe(text, pinned, **details).rows if pinned else []
        if is_experiment:
            # With the same seed, a longer list starts with the shorter one.
            mixed = MultileavedList(rankings, length=wanted, seed=request.impression_id)
            shown = mixed.question_ids[: len(results) if results.match == "weak" else None]
            rows += self._describer.describe(text, shown, **details).rows
        else:
            rows += [row for row in results.rows if row["question_id"] not in pinned]
        page = [row | {"rank": n, "pinned": n <= len(pinned)} for n, row in enumerate(rows, 1)]
        summary = results.summary | {"has_more": len(rows) > depth or len(rows) == MAX_DEPTH}
        summary["match"] = "good" if pinned else results.match
        models = {"rankings": rankings, "versions": self.contents.versions}
        return {"results": page[:depth], **summary, **models}

    def _browse(self, request: Search, only: Filter | None) -> Row:
        end = request.offset + request.depth
        ids = self._first.search("", depth=end + 1, only=only).question_ids
        page = self._describer.describe("", ids[request.offset : end], highlight=request.highlight)
        rows = [row | {"rank": row["rank"] + request.offset} for row in page.rows]
        return {"results": rows, "match": "good" if rows else "none", "has_more": len(ids) > end}

    def similar(self, draft: Draft) -> Row:
        options: Row = {"depth": draft.depth, "only": draft.only, "highlight": draft.highlight}
        found = self._first.similar(draft.title, draft.body, **options)
        return {"results": found.rows, "match": found.match}

    def related(self, question_id: str, request: Listing) -> Row:
        if self.unknown([question_id]):
            raise HTTPException(404, _NO_SUCH_QUESTION)
        found = self._first.related(question_id, depth=request.depth, only=request.only)
        return {"results": found.rows, "match": found.match}

    def unknown(self, ids: Sequence[str]) -> list[str]:
        return [one for one, doc in zip(ids, self.index.docs_of(ids), strict=True) if doc < 0]

    def suggest(self, request: Suggest) -> list[str]:
        return self._first.suggest(request.q, request.limit, only=request.only)

    def rerank(self, request: Rerank) -> Row:
        """In the first model's order. Ids that the index lacks go last, without a score."""
        only, ids = request.only, np.array(list(dict.fromkeys(request.candidates)), object)
        # Unknown ids are set aside here, or the searcher's warning would print what was sent.
        known = self.index.docs_of(ids) >= 0
        scores: dict[str, float | None] = {}
        if known.any():
            asked = {"query_id": request.query_id}
            queries = pd.DataFrame([asked | {"text": request.q.strip(), "before": pd.NaT}])
            candidates = pd.DataFrame({**asked, "question_id": ids[known]}, dtype="str")
            has_lists = request.query_id and self.index.listing_count and self._workspace.has_data
            listed = same_queries(self._workspace.data, queries) if has_lists else ()
            analysed = self._first.analyse_all(queries)
            given = match_given(self.index, analysed, candidates, listed, only, listed_ranks=False)
            for batch in given.batches:
                run = run_frame(batch, self._first.score(batch), self.index.question_ids)
                scores.update(zip(run["question_id"].tolist(), run["score"].tolist(), strict=True))
        scores.update(dict.fromkeys(ids[~known]))
        best = enumerate(list(scores.items())[: request.depth], 1)
        return {"results": [{"question_id": one, "rank": n, "score": s} for n, (one, s) in best]}

    def question(self, question_id: str, text: str = "") -> Row:
        """One question and its answers, with the words of the query `text` highlighted."""
        found = self._describer.describe(text, [question_id], highlight=True)
        if not found.stored:
            raise HTTPException(404, _NO_SUCH_QUESTION)
        return found.rows[0] | {"answers": answers_of(found.stored[0])}

    def _pinned(self, pins: Sequence[Pin], texts: list[str], only: Filter | None) -> list[str]:
        """The questions pinned for the words of `texts`, if they exist and pass the filter."""
        if not pins:
            return []
        wanted = [part.text for text in texts for part in parse(text) if part.role != "excluded"]
        held = set().union(*_words(self.index, " ".join(wanted)))
        questions = dict.fromkeys(
            question
            for pin in pins
            for words in map(self._words_of_pin, pin.words)
            if words and all(forms & held for forms in words)
            for question in pin.questions
        )
        docs = self.index.docs_of(questions)
        docs = docs[docs >= 0]
        return self.index.question_ids(docs[allowed(self.index, only, docs)]).tolist()

    def _warm_up(self) -> None:
        """Answer each kind of request once, so that no visitor waits for a load or a compiler."""
        text = " ".join(self.index.terms(range(min(self.index.term_count, 3))))
        # These skip validation, since a stored id or category may be longer than a request allows.
        found = self.search(Search.model_construct(q=text, explain=True, highlight=True))
        ids = [row["question_id"] for row in found["results"]]
        category = self.contents.categories[:1]
        self.rerank(Rerank.model_construct(q=text, candidates=ids))
        self.search(Search.model_construct(q=text, category=category, after="2000-01-01"))
        self.suggest(Suggest(q=text[:1]))


def _words(index: Index, text: str) -> list[set[str]]:
    """Each word as a term and as spelt, since its term can depend on the words around it."""
    tokens = index.analyser.tokens(text)
    return [{fold(token.word), fold(token.surface)} for token in tokens if token.word]


def _statuses_to_offer(index: Index) -> list[str]:
    """The statuses for the filter, or none if every question has the same one, such as 公開."""
    codes = index.status_codes
    return [] if codes.min(initial=0) >= 0 and (codes == codes[:1]).all() else index.statuses


def levels_of(path: str) -> list[str]:
    """`a > b` gives `a` and `a > b`."""
    return list(accumulate(map(str.strip, path.split(">")), "{} > {}".format))


def _largest_categories(index: Index) -> list[str]:
    """The categories and their upper levels that hold the most questions, sorted by name."""
    codes, sizes = index.category_codes, Counter[str]()
    counts = np.bincount(codes[codes >= 0], minlength=len(index.categories))
    for category, count in zip(index.categories, counts.tolist(), strict=True):
        levels = (level for path in category_paths(category) for level in levels_of(path))
        sizes.update(dict.fromkeys(levels, count))
    return sorted(name for name, _ in sizes.most_common(_OFFERED_CATEGORIES))
