"""From labels to a dataset: the candidates of each training query, and their gains."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.data.formats.qrels import drop_unknown
from ltr.errors import InputError
from ltr.features.batch import Batch, Labelled
from ltr.index.reader import Index
from ltr.learn.dataset import RankingDataset
from ltr.learn.labels.clicks import from_clicks
from ltr.learn.labels.pair_table import PairTable
from ltr.learn.labels.sources import Labels
from ltr.learn.models.rankers import as_typed
from ltr.learn.recipe import Recipe
from ltr.progress import log
from ltr.query.analysis import analyse
from ltr.retrieve.given import CandidateLists, match_given
from ltr.retrieve.retrieval import Retrieval
from ltr.storage import Array
from ltr.text.synonyms import Synonyms

_MOST_RETRIEVED_PAIRS = 1_500_000


def label_candidates(
    labels: Labels,
    retrieval: Retrieval,
    recipe: Recipe,
    lists: CandidateLists | None = None,
    synonyms: Synonyms | None = None,
) -> RankingDataset:
    """A dataset without features yet. Its candidates are found as ranking will find them."""
    index, table = retrieval.index, labels.table
    is_indexed = index.docs_of(table["question_id"]) >= 0
    indexed = drop_unknown(table, "question_id", is_indexed, labels.name)
    queries, priorities = labels.queries, np.arange(len(labels.queries))
    if labels.source != "qrels":
        totals = indexed.groupby("query_id")["ctr" if "ctr" in table else "clicked"].sum()
        counts = totals.reindex(queries["query_id"], fill_value=0).to_numpy()
        if not counts.any():
            raise InputError("nobody clicked on any training query, so there is nothing to learn")
        queries, priorities = queries[counts > 0], counts[counts > 0]
    batch = _listed(index, queries, lists, synonyms) if lists else None
    if batch is None and recipe.first_stage is not None:
        raise InputError(
            f"--candidates lists indexed questions for under half of the {len(queries):,} labelled "
            "queries; give a run of the training queries"
        )
    if batch is None:
        # A log has many more queries than are kept, so they are chosen before they are analysed.
        queries = _within_memory(queries, priorities, recipe.candidates)
        batch = retrieval.find(analyse(index, queries, synonyms), recipe.candidates)[0]
    if labels.source == "qrels":  # A judged question that is absent still counts in the ideal.
        return _from_qrels(index, batch, table, recipe)
    return from_clicks(index, batch, indexed, recipe)


def _listed(
    index: Index, queries: pd.DataFrame, lists: CandidateLists, synonyms: Synonyms | None
) -> Batch | None:
    """The given candidates, or None if under half of the queries have them."""
    if lists.candidates is None:
        return None
    listed = queries[queries["query_id"].isin(lists.candidates["query_id"].unique())]
    batches = match_given(index, analyse(index, listed, synonyms), **lists._asdict()).batches
    batch = max(batches, key=lambda batch: len(batch.queries), default=None)
    if batch is None or 2 * len(batch.queries) < len(queries):
        return None
    if left_out := set(queries["query_id"]) - {query.query_id for query in batch.queries}:
        log.warning(
            "%s labelled queries lack the candidates that the others have, and are "
            "left out (for example %s)",
            *(f"{len(left_out):,}", min(left_out)),
        )
    return batch


def _within_memory(queries: pd.DataFrame, priorities: Array, depth: int) -> pd.DataFrame:
    """If there are too many queries, those with the highest `priorities` are kept."""
    if len(queries) <= (most := max(_MOST_RETRIEVED_PAIRS // depth, 1)):
        return queries
    log.warning("Training on %d of the %d queries, to bound memory.", most, len(queries))
    return queries.iloc[np.sort(np.argsort(priorities, kind="stable")[-most:])]


def _from_qrels(index: Index, batch: Batch, qrels: pd.DataFrame, recipe: Recipe) -> RankingDataset:
    """An unjudged candidate counts as irrelevant, as it does in evaluation."""
    qrels = qrels.assign(grade=qrels["grade"].clip(lower=0))
    judged = PairTable(index, batch.queries, qrels)

    def dataset_of(batch: Batch) -> RankingDataset:
        grades = judged.values("grade", batch, 0.0)
        gains = (grades / (qrels["grade"].max() or 1)).astype(np.float32)
        labelled = Labelled(batch, gains, np.ones_like(gains), "qrels")
        return RankingDataset.of(labelled, grades, judged.table)

    dataset, plain = dataset_of(batch), as_typed(batch)
    if batch.ranks is not None:
        return dataset.with_baselines(bm25=recipe.bm25.score(index, plain), given=-batch.ranks)
    found, scores = Retrieval(index, recipe.bm25).find(plain.queries, recipe.candidates)
    return replace(dataset, baselines={"bm25": (dataset_of(found), scores)})
