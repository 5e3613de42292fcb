"""A workspace's model as a stage in a PyTerrier pipeline: `pip install 'cqa-ltr[pyterrier]'`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyterrier as pt

from ltr.data.formats.qrels import PYTERRIER_NAMES
from ltr.errors import InputError
from ltr.public import public
from ltr.workspace import DEFAULT_MODEL, Workspace

_TEXTS = ["title", "body", "best_answer"]


@public
def to_pyterrier(frame: pd.DataFrame) -> pd.DataFrame:
    """Our queries, qrels or run `frame` under the names `qid`, `query`, `docno` and `label`."""
    frame = frame.rename(columns=PYTERRIER_NAMES)
    return frame.assign(rank=frame["rank"] - 1 + pt.model.FIRST_RANK) if "rank" in frame else frame


@public
class Ranker(pt.Transformer):  # type: ignore[misc]
    """Given queries it retrieves, and given an earlier stage's results it reranks them.

    It ranks with this `model` of this `workspace`, and each query keeps `depth` results. Other
    columns of the input pass through. `pt.text.get_text(ranker)` adds the questions' text.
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
        # `pt.Experiment` names a stage's saved results by this, so it must tell stages apart.
        folder = ".".join(part.strip(".") for part in self.workspace.path.resolve().parts[-2:])
        return f"ltr({folder}, {self.model}, depth={self.depth})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens the workspace again, because an open index cannot be pickled."""
        self.workspace.current_index()
        return type(self), (self.workspace.path.resolve(), self.model, self.depth)

    def text_loader(self, fields: Sequence[str] | str = "*", *, verbose: bool = False) -> Any:
        """A stage that adds these `fields` of each `docno`. `text` is title, body and answer."""
        names = (
            ["text", *_TEXTS] if fields == "*" else [fields] if isinstance(fields, str) else fields
        )

        def add_texts(results: pd.DataFrame) -> pd.DataFrame:
            index = self.workspace.current_index()
            docs = index.docs_of(results["docno"].astype("str"))
            if (docs < 0).any():
                raise InputError(
                    f"the workspace has no question {results['docno'].iloc[docs.argmin()]}"
                )
            rows = index.questions(docs)
            rows["text"] = ["\n".join(filter(None, texts)) for texts in rows[_TEXTS].to_numpy()]
            if unknown := [name for name in names if name not in rows]:
                raise InputError(f"questions have no {unknown[0]}; use {', '.join(rows.columns)}")
            return results.assign(**{name: rows[name].to_numpy() for name in names})

        return pt.apply.generic(add_texts)

    def transform(self, inp: pd.DataFrame) -> pd.DataFrame:
        with pt.validate.any(inp) as accepted:
            accepted.query_frame(extra_columns=["query"])
            accepted.result_frame(extra_columns=["query"])
        keys = [name for name in ("qid", "docno") if name in inp]
        inp = inp.astype(dict.fromkeys(keys, "str"))
        run = to_pyterrier(self._rank(inp))
        return run.merge(inp.drop(columns=["rank", "score"], errors="ignore"), on=keys)

    def _rank(self, inp: pd.DataFrame) -> pd.DataFrame:
        if inp.empty:  # PyTerrier learns a stage's columns by passing it an empty frame.
            types = {"query_id": "str", "question_id": "str", "rank": "int64", "score": "float64"}
            return pd.DataFrame(columns=list(types)).astype(types)
        queries = inp[["qid", "query"]].drop_duplicates()
        candidates = None
        if "docno" in inp:
            # In PyTerrier the scores decide the order, even if a stage has left old ranks behind.
            order = [name for name in ("score", "rank") if name in inp][:1]
            given = inp.sort_values(order, ascending=order != ["score"], kind="stable")
            candidates = given[["qid", "docno"]]
        return self.workspace.rank(queries, candidates, model=self.model, depth=self.depth)
