"""From an index and labels to a dataset. Each step is done when first needed, and once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.formats.queries import read_candidates
from ltr.data.layouts import PAIR
from ltr.errors import InputError
from ltr.features.catalogue import choose_groups
from ltr.features.matrix import FeatureSet
from ltr.features.semantic import DEFAULT_MODEL, SemanticGroup, embeddings_of
from ltr.index.reader import Index
from ltr.learn.dataset import RankingDataset
from ltr.learn.labels.pairs import label_candidates
from ltr.learn.labels.sources import Labels
from ltr.learn.recipe import Recipe
from ltr.learn.scores import check_scores, scores_group
from ltr.offline.frames import conform_run
from ltr.retrieve.given import choose_lists
from ltr.retrieve.retrieval import Retrieval, retrieval_for
from ltr.text.synonyms import Synonyms


@dataclass(frozen=True, eq=False)
class Pipeline:
    index: Index
    data: DataFolder
    recipe: Recipe
    labels: Labels | None
    synonyms: Synonyms | None = None
    earlier: FeatureSet | None = None  # Of the model in use, whose encoder is kept by default.

    @cached_property
    def features(self) -> FeatureSet:
        """The chosen groups, with what the collection teaches them."""
        recipe = self.recipe
        types = choose_groups(recipe.features, recipe.without, semantic=bool(recipe.semantic))
        groups = [self._asked_encoder() if t is SemanticGroup else t(self.index) for t in types]
        if recipe.has_default_encoder:
            groups += filter(None, [SemanticGroup.by_default(self.index, self.earlier)])
        groups += [scores_group(name)(self.index, run) for name, run in recipe.scores.items()]
        states = dict(FeatureSet.prepare(groups, self.data).states)
        if "bm25" in states and (recipe.k1, recipe.b) != (None, None):
            states["bm25"] = {"k1_b": np.array([recipe.bm25.k1, recipe.bm25.b])}
        features = FeatureSet(groups, states)
        # Of given lists only the questions in use are encoded, unless a cluster can do them all.
        has_lists = recipe.first_stage is not None or self.index.listing_count
        if (recipe.scheduler or not has_lists) and (embeddings := embeddings_of(features)):
            embeddings.encode(scheduler=recipe.scheduler)
        return features

    @cached_property
    def retrieval(self) -> Retrieval:
        recipe = self.recipe
        return retrieval_for(self.index, recipe.retriever, self.features, k1=recipe.k1, b=recipe.b)

    @cached_property
    def candidates(self) -> RankingDataset:
        """The labelled candidates of the training queries, without features."""
        labels, recipe = self.labels, self.recipe
        if labels is None:
            raise InputError(f"{self.data.path}: this needs qrels or clicks, and there are none")
        lists = None
        if recipe.first_stage is not None or (recipe.queries is None and not labels.from_log):
            lists = choose_lists(self.index, self.data, labels.queries, self._first_stage(labels))
        return label_candidates(labels, self.retrieval, recipe, lists, self.synonyms)

    @property
    def has_clicks(self) -> bool:
        """Whether anyone clicked on a question that is still in the index."""
        if self.labels is None or "clicked" not in (table := self.labels.table):
            return False
        return bool((self.index.docs_of(table["question_id"][table["clicked"]]) >= 0).any())

    def labelled_dataset(self, *, known_only: bool = True) -> RankingDataset:
        return self.dataset_with(self.features, known_only=known_only)

    def dataset_with(self, features: FeatureSet, *, known_only: bool = True) -> RankingDataset:
        check_scores(features, self.candidates.labelled.batch.queries)
        if embeddings := embeddings_of(features):
            embeddings.encode(self.candidates.labelled.batch.docs)
        return self.candidates.with_features(features, self.recipe.scheduler, known_only=known_only)

    def _asked_encoder(self) -> SemanticGroup:
        recipe = self.recipe
        model = recipe.semantic if isinstance(recipe.semantic, str) else DEFAULT_MODEL
        return SemanticGroup(self.index, model, recipe.prompts, recipe.adapt_seconds)

    def _first_stage(self, labels: Labels) -> pd.DataFrame | None:
        """The run's lists for the labelled queries. It may hold test queries too."""
        if (run := self.recipe.first_stage) is None:
            return None
        if not isinstance(run, pd.DataFrame):
            run = read_candidates(run)
        run = conform_run(run).sort_values("rank", kind="stable")
        return run[run["query_id"].isin(labels.queries["query_id"])].drop_duplicates(PAIR)
