"""How a model is to be trained."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import pandas as pd

from ltr.errors import InputError
from ltr.features.catalogue import GroupChoice
from ltr.features.labelled import LabelSource
from ltr.learn.learners.choice import BUILT_IN, LearnerChoice, learner_class, learner_name
from ltr.learn.learners.lambdamart import LambdaMart, Parameters, check_parameters
from ltr.learn.learners.learner import Learner
from ltr.learn.retrieval import RetrieverChoice


@dataclass(frozen=True, eq=False)
class Recipe:
    features: Sequence[GroupChoice] = ("default",)
    without: Sequence[str] = ()
    # By default: judgments, else clicks, else the collection itself.
    labels: LabelSource | None = None
    qrels: pd.DataFrame | Path | str | None = None  # In place of the data folder's.
    clicks: pd.DataFrame | Path | str | None = None  # A raw log or clickthrough rates.
    queries: pd.DataFrame | None = None  # The queries that those name, if not the folder's.
    log: Path | str | None = None  # The log of `ltr serve`, which holds clicks and queries.
    semantic: str | None = None  # An embedding model's Hugging Face name or folder.
    retriever: RetrieverChoice = "blend"
    candidates: int = 200  # How many retrieved questions the model reorders.
    parameters: Parameters = field(default_factory=dict)  # LightGBM's, as `tune` finds them.
    denoise: bool = False  # Down-weight the pairs that instance hardness marks as noise.
    seed: int = 0
    scheduler: str | None = None  # A Dask scheduler, for indexing and feature extraction.
    # By default, held-out queries choose among LambdaMART, the linear ranker and the baselines.
    learner: LearnerChoice | None = None

    def __post_init__(self) -> None:
        check_parameters(self.parameters)
        learner_class(self.learner or "linear")
        if isinstance(self.features, str) or isinstance(self.without, str):
            raise InputError('features and without are lists, such as ["bm25", "letor"]')
        if self.labels not in (None, *get_args(LabelSource)):
            raise InputError(f"labels are {', '.join(get_args(LabelSource))}, not {self.labels!r}")
        if not 0 <= self.seed < 2**31:
            raise InputError("the seed is a whole number from 0 to 2,147,483,647")
        if self.candidates < 2:
            raise InputError("a model needs at least 2 candidates for each query")
        for option, source in {"qrels": "qrels", "clicks": "clicks", "log": "clicks"}.items():
            if getattr(self, option) is not None and self.source != source:
                raise InputError(
                    f"--{option} is given, but the labels are {self.source}; choose one"
                )

    @property
    def source(self) -> str | None:
        given = (name for name in ("qrels", "clicks") if getattr(self, name) is not None)
        return self.labels or next(given, "clicks" if self.log else None)

    @property
    def system(self) -> str | None:
        """The name of the learner that was asked for."""
        return None if self.learner is None else learner_name(learner_class(self.learner))

    def make_learner(self, system: str, trees: int = 0) -> Learner:
        if system == "lambdamart":
            return LambdaMart(self.parameters, trees, self.seed, self.denoise)
        learner = (BUILT_IN.get(system) or learner_class(self.learner or system))()
        learner.seed = self.seed
        return learner
