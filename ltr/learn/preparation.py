"""From an indexed data folder to examples, and from rankers to a model that can be saved."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder
from ltr.errors import InputError
from ltr.features.catalogue import choose_groups, make_groups
from ltr.features.group import FeatureGroup
from ltr.features.labelled import Labelled
from ltr.features.matrix import FeatureSet, map_pairs
from ltr.index.reader import Index
from ltr.learn.examples import Examples, Judging
from ltr.learn.labels import Labeller
from ltr.learn.model import Model
from ltr.learn.provenance import describe_origin
from ltr.learn.recipe import Recipe
from ltr.learn.sources import Evidence
from ltr.learn.training import FoldsBy, Training, train
from ltr.learn.weak_supervision import taught_fields, teach_from_collection
from ltr.plugins import digest_of, source_of
from ltr.progress import log
from ltr.query.analysis import analyse
from ltr.retrieve.batch import Batch, run_frame
from ltr.retrieve.given import match_given
from ltr.retrieve.retrieval import Retrieval
from ltr.storage import Array
from ltr.text.synonyms import Synonyms


@dataclass(frozen=True, eq=False)
class Preparation:
    """Each step is done when first needed, and once."""

    index: Index
    data: DataFolder
    recipe: Recipe
    evidence: Evidence | None
    synonyms: Synonyms | None = None

    @cached_property
    def groups(self) -> list[FeatureGroup]:
        recipe = self.recipe
        types = choose_groups(recipe.features, recipe.without, semantic=bool(recipe.semantic))
        return make_groups(types, self.index, recipe.semantic)

    @cached_property
    def features(self) -> FeatureSet:
        return FeatureSet.prepare(self.groups, self.data)

    @cached_property
    def labeller(self) -> Labeller:
        retrieval = Retrieval.for_groups(self.index, self.groups, self.recipe.retriever)
        return Labeller(retrieval, self.recipe.candidates, self._given_candidates())

    @cached_property
    def labels(self) -> tuple[Labelled, Judging]:
        if self.evidence is None:
            if (fields := taught_fields(self.index)) is None:
                raise InputError(f"{self.data.path}: there are no labels; add qrels or clicks")
            return self.labeller.from_collection(*fields)
        evidence = self.evidence
        queries = analyse(self.index, evidence.queries, self.synonyms)
        label = self.labeller.from_qrels if evidence.is_judged else self.labeller.from_clicks
        return label(queries, evidence.labels)

    @cached_property
    def examples(self) -> Examples:
        return self.examples_with(self.features)

    def examples_with(self, features: FeatureSet) -> Examples:
        labelled, judging = self.labels
        fixed = features.where(lambda group: not group.learns_from_labels)
        matrix = map_pairs(
            fixed.compute, labelled.batch, "Extracting features", self.recipe.scheduler
        )
        learners = features.where(lambda group: group.learns_from_labels)
        return Examples(labelled, judging, fixed.columns, matrix, learners)

    def train(self, folds: int | None = None, by: FoldsBy = "query") -> tuple[Model, Training]:
        if self.evidence is None:
            if folds:
                log.warning("Without labels there is nothing to cross-validate.")
            training = teach_from_collection(self.features, self.labeller, self.recipe)
            return self._model(training, self.features), training
        batch = self.examples.batch
        log.info(
            "Learning from the %s of %s queries, with %s candidates.",
            *(self.examples.labelled.source, f"{len(batch.queries):,}", f"{len(batch.docs):,}"),
        )
        training = train(self.examples, self.recipe, folds, by)
        return self._model(training, self.features.learn(self.examples.labelled)), training

    def pairs(self) -> pd.DataFrame:
        """The training pairs: `query_id, question_id, grade`, then every feature."""
        examples = self.examples
        learned = examples.cross_fitted(np.arange(len(examples.query_ids)), self.recipe.seed)
        names = [feature.name for _, feature in examples.columns]
        matrix = pd.DataFrame(np.hstack([examples.fixed, learned]), columns=names, copy=False)
        grades = examples.judging.grades
        if examples.labelled.source == "clicks":  # Other rankers want whole grades.
            best = pd.Series(grades).groupby(examples.batch.query_of_pair).transform("max")
            grades = np.round(4 * grades / np.maximum(best.to_numpy(), 1e-9))
        table = self._table(examples.batch, grades, matrix)
        return table[examples.labelled.weights > 0].reset_index(drop=True)

    def pairs_for(
        self, queries: pd.DataFrame, candidates: pd.DataFrame | None, listed: Collection[str]
    ) -> pd.DataFrame:
        """The same columns for queries that are to be ranked, with grades of 0."""
        features = self.features.learn(self.labels[0]) if self.evidence else self.features
        given = match_given(
            self.index, analyse(self.index, queries, self.synonyms), candidates, listed
        )
        found, _ = self.labeller.retrieval.find(given.free, self.recipe.candidates)
        names, tables = [feature.name for _, feature in features.columns], []
        for batch in (*given.batches, found):
            matrix = map_pairs(
                features.compute, batch, "Extracting features", self.recipe.scheduler
            )
            tables.append(
                self._table(batch, np.zeros(len(matrix)), pd.DataFrame(matrix, columns=names))
            )
        return pd.concat(tables, ignore_index=True)

    def _table(self, batch: Batch, grades: Array, matrix: pd.DataFrame) -> pd.DataFrame:
        keys = run_frame(batch, np.zeros(len(grades)), self.index.question_ids)[
            ["query_id", "question_id"]
        ]
        ordered = matrix[[feature.name for _, feature in self.features.columns]]
        return pd.concat([keys.assign(grade=grades), ordered], axis=1)

    def _given_candidates(self) -> pd.DataFrame | None:
        own_queries = self.evidence is not None and self.recipe.queries is None
        return self.data.candidates() if own_queries else None

    def _model(self, training: Training, features: FeatureSet) -> Model:
        used = {name for ranker in training.rankers.values() for name in ranker.columns}
        kept = features.where(lambda group: any(f.name in used for f in group.features()))
        queries = [] if self.evidence is None else self.evidence.queries["text"].tolist()
        settings = {
            "labels": "collection" if self.evidence is None else self.labels[0].source,
            "semantic": self.recipe.semantic,
            "retriever": self.recipe.retriever,
            "candidates": self.recipe.candidates,
            "group_files": {g.name: digest_of(source_of(type(g))) for g in kept.groups},
            "seed": self.recipe.seed,
            "parameters": dict(self.recipe.parameters),
        }
        origin, marks = describe_origin(self.index, self.data, queries)
        groups = {group.name: source_of(type(group)) for group in kept.groups}
        return Model(training.rankers, groups, kept.states, settings | origin, marks)
