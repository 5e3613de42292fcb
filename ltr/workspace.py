"""A workspace: the index of a data folder, and the models trained on it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.queries import conform_queries, read_candidates, read_queries
from ltr.errors import InputError
from ltr.features.catalogue import choose_groups
from ltr.index.keys import hash_strings
from ltr.index.reader import Index
from ltr.index.search import Filter
from ltr.indexed import IndexedData, Table
from ltr.learn import feature_files
from ltr.learn.model import BM25, Model, load_model, manifest_path, model_names, save_model
from ltr.learn.preparation import Preparation
from ltr.learn.provenance import check_fit, check_origin
from ltr.learn.recipe import Recipe
from ltr.learn.sources import read_clicks, read_evidence
from ltr.learn.training import FoldsBy, Training, fold_count
from ltr.online.live import read_live_log
from ltr.progress import log
from ltr.query.analysis import analyse
from ltr.ratings.community import RatingSettings
from ltr.retrieve.filters import why_nothing_passes
from ltr.retrieve.given import conform_candidates, own_candidates
from ltr.retrieve.retrieval import Retriever
from ltr.search.own_clicks import rerank_by_clicks
from ltr.search.results import Hits
from ltr.search.searcher import Searcher
from ltr.studies import ablation, tuning
from ltr.studies.site_ratings import Ratings, rate_site

DEFAULT_MODEL = "default"
_FEWEST_CLICKED_QUERIES = 20

Result = TypeVar("Result")


class Workspace(IndexedData):
    """Where a method takes `table`, that is a frame of ready features to use in place of the
    data: `query_id, question_id, grade`, and a column for each feature."""

    _engine: tuple[object, Searcher] | None = None

    @property
    def log_path(self) -> Path:
        """Where `ltr serve` logs searches and clicks."""
        return self.path / "clicks.sqlite"

    def models(self) -> list[str]:
        return model_names(self.path / "models")

    def refusals(self, index: Index) -> list[str]:
        """Why each saved model of this data that no longer fits the index will be refused."""
        reasons = []
        for name in self.models():
            try:
                if "analyser" in (model := load_model(self.path / "models", name)).settings:
                    check_fit(model, name, index)
            except InputError as error:
                reasons.append(str(error))
        return reasons

    def train(
        self,
        recipe: Recipe | None = None,
        *,
        model: str = DEFAULT_MODEL,
        folds: int | None = None,
        by: FoldsBy = "query",
        table: pd.DataFrame | None = None,
    ) -> Training:
        """Index if need be, fit, and save. With `folds`, quality is cross-validated."""
        recipe, folds = recipe or Recipe(), fold_count(folds, by)
        if manifest_path(self.path, model).stem == BM25:
            raise InputError(f"{BM25} is the model that needs no training; choose another name")
        if table is None:
            fitted, training = self._prepared(recipe, lambda ready: ready.train(folds, by))
        else:
            fitted, training = feature_files.train_on_table(table, recipe, folds, by)
        save_model(fitted, self.path / "models", model)
        return training

    def rank(
        self,
        queries: Table | Sequence[str],
        candidates: Table | None = None,
        *,
        model: str = DEFAULT_MODEL,
        depth: int | None = None,
        only: Filter | None = None,
        retriever: Retriever | None = None,
        use_clicks: bool = False,
    ) -> pd.DataFrame:
        """A run: `query_id, question_id, rank, score`.

        A query's candidates are those given, else the data's own for a query of the same id and
        text, else those that the index finds.
        """
        queries, candidates = _read(queries, candidates)
        engine = self.engine(model, retriever)
        candidates, listed = self._lists(engine.index, queries, candidates)
        trained_on = engine.model.marks["queries"] if engine.model else np.empty(0)
        if seen := np.isin(hash_strings(queries["text"]), trained_on).sum():
            log.info(
                "The model was trained on %s of these queries; scores on them flatter it.", seen
            )
        run = engine.rank(queries, candidates, listed=listed, depth=depth, only=only)
        return rerank_by_clicks(run, queries, self.data) if use_clicks else run

    def rank_table(
        self, table: pd.DataFrame, *, model: str = DEFAULT_MODEL, depth: int | None = None
    ) -> pd.DataFrame:
        return feature_files.rank_table(load_model(self.path / "models", model), table, depth)

    def search(
        self,
        text: str,
        *,
        model: str | None = None,
        depth: int = 10,
        only: Filter | None = None,
        explain: bool = False,
    ) -> pd.DataFrame:
        """The best questions for one query, by the default model or, before training, by BM25."""
        queries = conform_queries([text])
        engine = self.engine(model or (DEFAULT_MODEL if DEFAULT_MODEL in self.models() else BM25))
        (query,) = analyse(engine.index, queries, engine.synonyms)
        hits = Hits.find(engine, query, depth, only).frame(explain=explain)
        if hits.empty and only and (cause := why_nothing_passes(engine.index, only)):
            log.warning("%s", cause)
        return hits

    def engine(self, model: str = DEFAULT_MODEL, retriever: Retriever | None = None) -> Searcher:
        """The index and the model as they are now, checked against each other and the data."""
        path = manifest_path(self.path / "models", model)
        stamp = (model, retriever, path.exists() and path.read_bytes(), self._current_options())
        last = self._engine[1] if self._engine and self._engine[0] == stamp else None
        fitted = last.model if last else self._model(model)

        def accept(index: Index) -> None:
            if fitted and not (last and last.index is index):
                check_origin(fitted, model, index, self.data if self.has_data else None)

        index = self.index(accept=accept)
        if not (last and last.index is index):
            last = Searcher(index, fitted, self.synonyms(index), retriever)
            self._engine = stamp, last
        return last

    def features(
        self,
        recipe: Recipe | None = None,
        *,
        queries: Table | None = None,
        candidates: Table | None = None,
    ) -> pd.DataFrame:
        """`query_id, question_id, grade`, then a column for each feature.

        The rows are the training pairs, or those that `rank` would score for `queries`.
        """
        if queries is None:
            if candidates is not None:
                raise InputError("candidates need their queries; give --queries too")
            return self._prepared(recipe or Recipe(), Preparation.pairs)
        asked, given = _read(queries, candidates)
        return self._prepared(
            recipe or Recipe(),
            lambda ready: ready.pairs_for(asked, *self._lists(ready.index, asked, given)),
        )

    def ablate(
        self,
        recipe: Recipe | None = None,
        *,
        groups: Sequence[str] = (),
        folds: int | None = None,
        by: FoldsBy = "query",
        table: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """What each of `groups`, or every group, adds to nDCG@10, with 95% intervals."""
        recipe, folds = recipe or Recipe(), fold_count(folds, by)
        if table is not None:
            return ablation.ablate(feature_files.examples_of(table), recipe, folds, by, groups)
        return self._prepared(
            recipe,
            lambda ready: ablation.ablate_with_placebo(ready, folds, by, groups),
            needs_labels=True,
        )

    def tune(
        self,
        recipe: Recipe | None = None,
        *,
        seconds: float = 60,
        table: pd.DataFrame | None = None,
    ) -> tuning.Tuning:
        """Search for LambdaMART's parameters; pass the result's to `Recipe(parameters=...)`."""
        recipe = recipe or Recipe()
        if table is not None:
            return tuning.tune(feature_files.examples_of(table), recipe, seconds)
        return self._prepared(
            recipe, lambda ready: tuning.tune(ready.examples, recipe, seconds), needs_labels=True
        )

    def _lists(
        self, index: Index, queries: pd.DataFrame, candidates: pd.DataFrame | None
    ) -> tuple[pd.DataFrame | None, set[str]]:
        """The candidates to reorder, and the ids of the queries that are the data's own."""
        if not self.has_data or (candidates is not None and not index.listing_count):
            return candidates, set()
        own, listed = own_candidates(self.data, queries, read=candidates is None)
        return own if candidates is None else candidates, listed

    def ratings(self, settings: RatingSettings | None = None) -> Ratings:
        """Each question's difficulty and each user's skill, by TrueSkill and IRT."""
        return rate_site(self.index(), self.data, settings)

    def _model(self, name: str) -> Model | None:
        return None if name == BM25 else load_model(self.path / "models", name)

    def _prepared(
        self, recipe: Recipe, work: Callable[[Preparation], Result], *, needs_labels: bool = False
    ) -> Result:
        """Do `work` on the index. If it fails, an index that was in use stays as it was."""
        data = self.data
        choose_groups(recipe.features, recipe.without)  # A misspelt name fails before any indexing.
        recipe = self._with_live_clicks(recipe, data)
        evidence = read_evidence(data, recipe)
        if evidence is None and needs_labels:
            raise InputError(f"{data.path}: this needs qrels or clicks, and there are none")
        in_use, results = self._layout.manifest.exists(), []

        def accept(index: Index) -> None:
            known = evidence and evidence.within(index)
            results.append(
                cache(partial(work, Preparation(index, data, recipe, known, self.synonyms(index))))
            )
            if in_use:  # A first index is kept whatever follows: it may have taken long.
                results[0]()

        self.index(scheduler=recipe.scheduler, repair=True, accept=accept)
        return results[0]()

    def _with_live_clicks(self, recipe: Recipe, data: DataFolder) -> Recipe:
        """The server's log, if it is named, or is all that there is to learn from."""
        path = recipe.log
        if path is None and not (self.log_path.exists() and _lacks_labels(data, recipe)):
            return recipe
        queries, clicks = read_live_log(path or self.log_path)
        clicked = clicks.loc[clicks["clicked"], "query_id"].nunique()
        if recipe.source is None and clicked < _FEWEST_CLICKED_QUERIES:
            log.info("The server's log has clicks for only %d queries, so it is not used.", clicked)
            return recipe
        log.info("Reading the clicks in %s.", path or self.log_path)
        return replace(recipe, clicks=clicks, queries=queries, log=None)

    def _prepare(self, index: Index) -> None:
        """Fill the caches of the saved models, so that no search waits for them."""
        for name in self.models():
            with suppress(InputError):  # It is refused when someone asks for it.
                model = load_model(self.path / "models", name)
                check_fit(model, name, index)
                Searcher(index, model).warm_up()


def _lacks_labels(data: DataFolder, recipe: Recipe) -> bool:
    wants_clicks = recipe.source == "clicks" or (recipe.source is None and data.qrels() is None)
    return wants_clicks and read_clicks(data, recipe.clicks) is None


def _read(
    queries: Table | Sequence[str], candidates: Table | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    queries = read_queries(queries) if isinstance(queries, Path | str) else conform_queries(queries)
    if isinstance(candidates, Path | str):
        candidates = read_candidates(candidates)
    return queries, None if candidates is None else conform_candidates(candidates, queries)
