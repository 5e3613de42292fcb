"""From an index and labels to a dataset. Each step is done when first needed, and once."""

from dataclasses import dataclass
from functools import cached_property

from ltr.data.folder import DataFolder
from ltr.errors import InputError
from ltr.features.catalogue import choose_groups, make_groups
from ltr.features.matrix import FeatureSet
from ltr.index.reader import Index
from ltr.learn.dataset import RankingDataset
from ltr.learn.labels import label_candidates
from ltr.learn.recipe import Recipe
from ltr.learn.retrieval import retrieval_for
from ltr.learn.sources import Labels
from ltr.retrieve.retrieval import Retrieval
from ltr.text.synonyms import Synonyms


@dataclass(frozen=True, eq=False)
class Pipeline:
    index: Index
    data: DataFolder
    recipe: Recipe
    labels: Labels | None
    synonyms: Synonyms | None = None

    @cached_property
    def features(self) -> FeatureSet:
        """The chosen groups, with what the collection teaches them."""
        recipe = self.recipe
        types = choose_groups(recipe.features, recipe.without, semantic=bool(recipe.semantic))
        return FeatureSet.prepare(make_groups(types, self.index, recipe.semantic), self.data)

    @cached_property
    def retrieval(self) -> Retrieval:
        return retrieval_for(self.index, self.recipe.retriever, self.features)

    @cached_property
    def candidates(self) -> RankingDataset:
        """The labelled candidates of the training queries, without features."""
        labels, recipe = self.labels, self.recipe
        if labels is None:
            raise InputError(f"{self.data.path}: this needs qrels or clicks, and there are none")
        given = self.data.candidates() if recipe.queries is None and not labels.from_log else None
        return label_candidates(labels, self.retrieval, recipe.candidates, given, self.synonyms)

    def labelled_dataset(self) -> RankingDataset:
        return self.dataset_with(self.features)

    def dataset_with(self, features: FeatureSet) -> RankingDataset:
        return self.candidates.with_features(features, self.recipe.scheduler)
