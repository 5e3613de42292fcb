"""From labels to a dataset: the candidates of each training query, and their gains."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.data.unknown import drop_unknown
from ltr.errors import InputError
from ltr.features.labelled import Labelled
from ltr.index.reader import Index
from ltr.learn.click_labels import from_clicks
from ltr.learn.dataset import RankingDataset
from ltr.learn.pair_table import PairTable
from ltr.learn.rankers import as_typed
from ltr.learn.recipe import Recipe
from ltr.learn.sources import Labels
from ltr.progress import log
from ltr.query.analysis import analyse
from ltr.query.query import Query
from ltr.retrieve.batch import Batch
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
    queries = analyse(index, labels.queries, synonyms)
    if labels.source == "qrels":  # A judged question that is absent still counts in the ideal.
        batch = _candidates(queries, np.arange(len(queries)), retrieval, recipe, lists)
        return _from_qrels(index, batch, table, recipe)
    totals = indexed.groupby("query_id")["ctr" if "ctr" in table else "clicked"].sum()
    counts = totals.reindex([query.query_id for query in queries], fill_value=0).to_numpy()
    if not counts.any():
        raise InputError("nobody clicked on any training query, so there is nothing to learn")
    queries = [queries[position] for position in np.flatnonzero(counts).tolist()]
    batch = _candidates(queries, counts[counts > 0], retrieval, recipe, lists)
    return from_clicks(index, batch, indexed, recipe)


def _candidates(
    queries: Sequence[Query],
    priorities: Array,
    retrieval: Retrieval,
    recipe: Recipe,
    lists: CandidateLists | None,
) -> Batch:
    """If there are too many queries, those with the highest `priorities` are kept."""
    ids, depth = {query.query_id for query in queries}, recipe.candidates
    batches = match_given(retrieval.index, queries, **lists._asdict()).batches if lists else []
    batch = max(batches, key=lambda batch: len(batch.queries), default=None)
    if batch and 2 * len(batch.queries) >= len(queries):
        if left_out := ids - {query.query_id for query in batch.queries}:
            log.warning(
                "%s labelled queries lack the candidates that the others have, and are "
                "left out (for example %s)",
                *(f"{len(left_out):,}", min(left_out)),
            )
        return batch
    if recipe.first_stage is not None:
        raise InputError(
            f"--candidates lists indexed questions for under half of the {len(queries):,} labelled "
            "queries; give a run of the training queries"
        )
    if len(queries) > (most := max(_MOST_RETRIEVED_PAIRS // depth, 1)):
        log.warning("Training on %d of the %d queries, to bound memory.", most, len(queries))
        kept = np.sort(np.argsort(priorities, kind="stable")[-most:])
        queries = [queries[position] for position in kept.tolist()]
    return retrieval.find(queries, depth)[0]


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
