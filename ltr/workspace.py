"""A workspace: the index of a data folder, and the models trained on it.

Each method is a thin call into one part of `ltr`, which is imported only when it is used. So a
search does not wait for the code that trains, and indexing does not wait for either.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ltr.data.folder import write_folder
from ltr.errors import InputError
from ltr.index.reader import Index, open_index
from ltr.indexer import Indexer
from ltr.migration import migrate
from ltr.progress import log
from ltr.public import public
from ltr.workspace_options import FILE_NAME, Options, WordFile

if TYPE_CHECKING:
    import pandas as pd

    from ltr.data.folder import DataFolder
    from ltr.index.scoring.search import Filter
    from ltr.learn.fitting import Training
    from ltr.learn.models.model import Model
    from ltr.learn.models.store import ModelStore
    from ltr.learn.pipeline import Pipeline
    from ltr.learn.recipe import Recipe
    from ltr.learn.splits import FoldsBy
    from ltr.ratings.community import RatingSettings
    from ltr.retrieve.retrieval import RetrieverChoice
    from ltr.search.runs import Queries, Table
    from ltr.search.searcher import Searcher
    from ltr.studies.site_ratings import Ratings
    from ltr.studies.tuning import Tuning

DEFAULT_MODEL = "default"
_MODELS = "models"


@public
class Workspace:
    """A collection of questions, with its index and its models. Start here.

    An option that is left out keeps the value that this data was last indexed with.

    Args:
        path: The folder that holds the index and the models.
        data: A folder, a file or a frame of questions; by default ./data. A dict can name several
            tables, such as `{"questions": frame, "queries": {id: text}, "qrels": frame}`.
        language: "ja" or "en". By default, that of the questions' script.
        user_dictionary, synonyms: Files of the site's own words, and of its synonyms.
        encoding: The files' encoding if it is not UTF-8, such as "cp932".
        columns: What each of your columns is: `{"件名": "title", "状態": "published:公開"}`.
        sheets: The sheets or JSON lists that hold the questions, if there are several.
        removed_by: What stays removed if a removed id and its wording part: "id" or "wording".
    """

    def __init__(
        self,
        path: Path | str = ".ltr",
        data: Path | str | pd.DataFrame | Mapping[str, Any] | None = None,
        *,
        language: str | None = None,
        user_dictionary: Path | str | None = None,
        synonyms: Path | str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheets: Sequence[str] | None = None,
        removed_by: Literal["id", "wording"] | None = None,
    ) -> None:
        self.path = Path(path)
        self.log_path = self.path / "clicks.sqlite"  # Where `ltr serve` logs searches and clicks.
        migrate(self.path)
        if not isinstance(data, Path | str | None):
            known = Options.load(self.path).columns_with(columns)
            data = write_folder(self.path / "frames", data, known)
        named = {"synonyms": synonyms, "user_dictionary": user_dictionary}
        words: dict[str, Any] = {k: WordFile.read(k, v, encoding) for k, v in named.items() if v}
        # Beside a word file, the encoding is that file's, unless the data is named too or is new.
        is_of_data = data or not words or not (self.path / "index").exists()
        folder = Path(data).resolve() if data else None
        reading = encoding if is_of_data else None, columns or None
        listed = list(sheets) if sheets else None
        given = Options(folder, language, *reading, **words, sheets=listed, removed_by=removed_by)
        self._indexer = Indexer(self.path, given)
        self._last: tuple[object, Searcher] | None = None

    # The data and its index.

    @property
    def data(self) -> DataFolder:
        return self._indexer.data()

    @property
    def has_data(self) -> bool:
        """False where the workspace has been taken to a machine without its data."""
        return self._indexer.data_if_any() is not None

    def index(self, *, scheduler: str | None = None, replace: bool = False) -> Index:
        """Build the index or bring it up to date, checking and repairing every file.

        Args:
            scheduler: The address of a Dask cluster that analyses the text.
            replace: Whether another collection may take the place of the one that is indexed.
        """
        self._last = None  # It would keep the old index on disk.
        self._indexer.refresh(repair=True)
        index = self._indexer.build(scheduler, replace)
        for name in self.models():
            try:
                model = self.store.load(name)
                if model.ranks_text and not model.settings.get("scores"):
                    self._open(index, model, name).warm_up()  # So that no search waits for caches.
            except InputError as refusal:
                log.warning("Note that %s.", refusal)
        return index

    def current_index(self) -> Index:
        """The index, which is built first only if there is none or its data has changed."""
        self._indexer.refresh()
        self._indexer.catch_up()
        return open_index(self._indexer.folder)

    def update(
        self,
        *,
        add: Table | None = None,
        remove: Sequence[str] = (),
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheets: Sequence[str] | None = None,
    ) -> Index:
        """Change single questions, without analysing the rest again.

        Args:
            add: A file or a frame of questions. One with a known id replaces that question.
            remove: The ids to remove first.
            encoding, columns, sheets: How to read `add`, as in `Workspace`.
        """
        self._last = None
        self._indexer.refresh()
        return self._indexer.update(add, remove, encoding, columns, sheets)

    # Ranking.

    def searcher(
        self, model: str | None = None, retriever: RetrieverChoice | None = None
    ) -> Searcher:
        """A `Searcher` of the current index, for many searches.

        Args:
            model: A trained model's name, or "bm25". By default "default", or BM25 before training.
            retriever: As in `rank`.
        """
        from ltr.learn.models.provenance import check_origin
        from ltr.search.searcher import Searcher

        self._indexer.refresh()
        self._indexer.catch_up()
        (name,) = self._names([model] if model else [])
        stamp = self.stamp([name]), retriever
        if self._last is None or self._last[0] != stamp:
            index, data = open_index(self._indexer.folder), self._indexer.data_if_any()
            if data is None:
                log.warning("%s is gone; using its index.", self._indexer.options.data_path)
            loaded = self.store.load(name)
            check_origin(loaded, name, index, data)
            self._last = stamp, Searcher(index, loaded, self._indexer.synonyms(index), retriever)
        return self._last[1]

    def rank(
        self,
        queries: Queries,
        candidates: Table | None = None,
        *,
        model: str = DEFAULT_MODEL,
        retriever: RetrieverChoice | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Rank questions for each query, and return a run: `query_id, question_id, rank, score`.

        Args:
            queries: A file, a frame with `query_id` and `text`, a dict from id to text, or texts.
            candidates: A run or a table of pairs to reorder. A query without a list gets the
                data's own, unless `retriever` is named, and else what the retriever finds.
            model: A trained model's name, or "bm25".
            retriever: "blend", "bm25", "bm25f", "rank-bm25", "FILE.py:Class" or a `Retriever`.
            depth: Results for each query; by default all that are given, or 100 retrieved.
            only: A `Filter` of categories, statuses and dates.
            operators: Whether to read "phrase" and -word in the queries.
            use_clicks: Whether to use the data's clicks on these very queries too.
            scores: The runs that the model was trained to use as features, by name.
            k1, b: BM25's parameters, for the model "bm25".
        """
        from ltr.search.runs import rank_queries

        searcher, data = self.searcher(model, retriever), self._indexer.data_if_any()
        return rank_queries(searcher, data, queries, candidates, **options)

    def rank_table(
        self, table: Table, *, model: str = DEFAULT_MODEL, depth: int | None = None
    ) -> pd.DataFrame:
        """A run of the first `depth` rows of each query in a `table` of features, by `model`."""
        from ltr.learn.feature_files import rank_table

        return rank_table(self.store.load(model), table, depth)

    def search(
        self,
        text: str,
        *,
        model: str | None = None,
        depth: int = 10,
        only: Filter | None = None,
        explain: bool = False,
        as_typed: bool = False,
    ) -> pd.DataFrame:
        """The best questions for one query. The frame's `attrs` say how well they match.

        Args:
            model: As in `searcher`.
            text, depth, only, explain, as_typed: As in `Searcher.search`.
        """
        from ltr.retrieve.filters import why_nothing_passes

        searcher = self.searcher(model)
        results = searcher.search(text, depth=depth, only=only, explain=explain, as_typed=as_typed)
        if not results and only and (cause := why_nothing_passes(searcher.index, only)):
            log.warning("%s", cause)
        return results.frame()

    def similar(
        self, title: str, body: str = "", *, model: str | None = None, depth: int = 10
    ) -> pd.DataFrame:
        """The `depth` questions most like a draft's `title` and `body`, by `model`."""
        return self.searcher(model).similar(title, body, depth=depth).frame()

    def related(
        self, question_id: str, *, model: str | None = None, depth: int = 10
    ) -> pd.DataFrame:
        """The `depth` other questions most like `question_id`, by `model`."""
        return self.searcher(model).related(question_id, depth=depth).frame()

    def duplicates(self, *, model: str | None = None) -> pd.DataFrame:
        """The pairs that ask the same thing, the likeliest first, by the encoder of `model`."""
        return self.searcher(model).duplicates()

    # For a server, which only reads.

    def open(self, models: Sequence[str] = ()) -> dict[str, Searcher]:
        """A searcher for each of `models`. Every checksum is verified, and nothing is built."""
        self._indexer.refresh()
        index = open_index(self._indexer.folder)
        names = self._names(models)
        return {name: self._open(index, self.store.load(name), name) for name in names}

    def _open(self, index: Index, model: Model, name: str) -> Searcher:
        from ltr.learn.models.provenance import check_fit
        from ltr.search.searcher import Searcher

        check_fit(model, name, index)
        return Searcher(index, model, self._indexer.synonyms(index))

    def _names(self, models: Sequence[str]) -> Sequence[str]:
        from ltr.learn.models.model import BM25

        return models or [DEFAULT_MODEL if DEFAULT_MODEL in self.models() else BM25]

    def versions(self, models: Sequence[str] = ()) -> dict[str, str]:
        """The version of each of `models`. A new index changes none, so experiments outlast it."""
        return {name: self.store.version(name) for name in self._names(models)}

    def stamp(self, models: Sequence[str] = ()) -> object:
        """A value that changes whenever `open` would give something else for these `models`."""
        try:
            files = (self.path / FILE_NAME, self._indexer.folder / "manifest.json")
            return [file.exists() and file.read_bytes() for file in files], self.versions(models)
        except (OSError, InputError) as error:
            return repr(error)

    # Training and studies.

    @cached_property
    def store(self) -> ModelStore:
        from ltr.learn.models.store import ModelStore

        return ModelStore(self.path / _MODELS)

    def models(self) -> list[str]:
        """The names of the trained models."""
        return self.store.names() if (self.path / _MODELS).exists() else []

    def train(
        self,
        recipe: Recipe | None = None,
        *,
        model: str = DEFAULT_MODEL,
        folds: int | None = None,
        by: FoldsBy = "query",
        table: Table | None = None,
        replace: bool = False,
    ) -> Training:
        """Index if need be, fit a model and save it. The result shows its held-out quality.

        Args:
            recipe: A `Recipe`: the labels, the features and the learner.
            model: The name to save it under.
            folds: Cross-validates in this many folds. The result's `run` is then out of fold.
            by: "topic" keeps queries with the same best question in one fold.
            table: Ready features, in place of the data: `query_id, question_id, grade`, and a
                column for each feature.
            replace: As in `index`.
        """
        from ltr.learn.feature_files import train_on_table
        from ltr.learn.training import train_model

        self.store.check_name(model)  # A bad name fails before any indexing or training.
        if table is not None:
            return train_on_table(table, _or_default(recipe), self.store, model, folds, by)
        pipeline = self.pipeline(recipe, replace=replace, model=model)
        return train_model(pipeline, self.store, model, folds, by)

    def features(
        self,
        recipe: Recipe | None = None,
        *,
        queries: Queries | None = None,
        candidates: Table | None = None,
    ) -> pd.DataFrame:
        """`query_id, question_id, grade`, then a column for each feature.

        Args:
            recipe: Chooses the features, as in `train`.
            queries, candidates: Gives the pairs that `rank` would score, not the training pairs.
        """
        from ltr.learn.export import query_table, training_table
        from ltr.search.runs import read_lists

        if queries is None:
            if candidates is not None:
                raise InputError("candidates need their queries; give --queries too")
            return training_table(self.pipeline(recipe))
        asked, given = read_lists(queries, candidates)
        return query_table(self.pipeline(recipe, exported=asked), asked, given)

    def ablate(
        self,
        recipe: Recipe | None = None,
        *,
        groups: Sequence[str] = (),
        folds: int | None = None,
        by: FoldsBy = "query",
        table: Table | None = None,
    ) -> pd.DataFrame:
        """What each feature group adds to nDCG@10, with 95% intervals.

        Args:
            groups: Only these groups are studied.
            recipe, folds, by, table: As in `train`.
        """
        from ltr.learn.feature_files import dataset_of
        from ltr.studies.ablation import ablate, ablate_with_placebo

        if table is not None:
            return ablate(dataset_of(table), _or_default(recipe), folds, by, groups)
        return ablate_with_placebo(self.pipeline(recipe), folds, by, groups)

    def tune(
        self,
        recipe: Recipe | None = None,
        *,
        seconds: float = 60,
        table: Table | None = None,
    ) -> Tuning:
        """Search for LambdaMART's parameters; pass the result's to `Recipe(parameters=...)`.

        Args:
            seconds: The search's time budget.
            recipe, table: As in `train`.
        """
        from ltr.learn.feature_files import dataset_of
        from ltr.studies.tuning import tune

        dataset = self.pipeline(recipe).labelled_dataset() if table is None else dataset_of(table)
        return tune(dataset, _or_default(recipe), seconds)

    def ratings(self, settings: RatingSettings | None = None) -> Ratings:
        """Each question's difficulty and each user's skill, by TrueSkill and IRT (`settings`)."""
        from ltr.studies.site_ratings import rate_site

        return rate_site(self.current_index(), self.data, settings)

    def pipeline(
        self,
        recipe: Recipe | None,
        *,
        replace: bool = False,
        exported: pd.DataFrame | None = None,
        model: str = DEFAULT_MODEL,
    ) -> Pipeline:
        """The steps from this data to a ranking dataset. Bad labels fail before any indexing.

        Args:
            recipe, replace, model: As in `train`.
            exported: The queries whose features are exported. Their labels teach nothing.
        """
        from ltr.learn.labels.sources import read_labels
        from ltr.learn.pipeline import Pipeline

        self._last = None
        self._indexer.refresh(repair=True)
        recipe, data = _or_default(recipe), self.data
        labels = read_labels(data, recipe, self.log_path, exported=exported)
        index = self._indexer.build(recipe.scheduler, replace)
        earlier = None
        with suppress(InputError):  # There is no such model, or it is damaged.
            earlier = None if replace else self.store.load(model).encoder(index)
        return Pipeline(index, data, recipe, labels, self._indexer.synonyms(index), earlier)


def _or_default(recipe: Recipe | None) -> Recipe:
    from ltr.learn.recipe import Recipe

    return recipe or Recipe()
