"""A workspace's model as a stage in a PyTerrier pipeline: `pip install 'cqa-ltr[pyterrier]'`."""

from pathlib import Path

import pandas as pd
import pyterrier as pt

from ltr.workspace import DEFAULT_MODEL, Workspace

_OURS = {"qid": "query_id", "docno": "question_id", "query": "text"}
_THEIRS = {ours: theirs for theirs, ours in _OURS.items()}


class Ranker(pt.Transformer):  # type: ignore[misc]
    """Given queries it retrieves, and given an earlier stage's results it reranks them.

    `depth` is how many results each query keeps. Other columns of the input pass through.
    """

    def __init__(
        self,
        workspace: Workspace | Path | str = ".ltr",
        model: str = DEFAULT_MODEL,
        depth: int | None = None,
    ) -> None:
        self.workspace = workspace if isinstance(workspace, Workspace) else Workspace(workspace)
        self.model, self.depth = model, depth

    def __repr__(self) -> str:
        return f"ltr({self.model})"

    def transform(self, inp: pd.DataFrame) -> pd.DataFrame:
        with pt.validate.any(inp) as accepted:
            accepted.query_frame(extra_columns=["query"])
            accepted.result_frame(extra_columns=["query"])
        keys = [name for name in ("qid", "docno") if name in inp]
        inp = inp.astype(dict.fromkeys(keys, "str"))
        run = self._rank(inp).rename(columns=_THEIRS)
        run = run.assign(rank=run["rank"] - 1 + pt.model.FIRST_RANK)
        return run.merge(inp.drop(columns=["rank", "score"], errors="ignore"), on=keys)

    def _rank(self, inp: pd.DataFrame) -> pd.DataFrame:
        if inp.empty:  # PyTerrier learns a stage's columns by passing it an empty frame.
            types = {"query_id": "str", "question_id": "str", "rank": "int64", "score": "float64"}
            return pd.DataFrame(columns=list(types)).astype(types)
        queries = inp[["qid", "query"]].drop_duplicates().rename(columns=_OURS)
        candidates = None
        if "docno" in inp:
            # In PyTerrier the scores decide the order, even if a stage has left old ranks behind.
            order = [name for name in ("score", "rank") if name in inp][:1]
            given = inp.sort_values(order, ascending=order != ["score"], kind="stable")
            candidates = given[["qid", "docno"]].rename(columns=_OURS)
        return self.workspace.rank(queries, candidates, model=self.model, depth=self.depth)
