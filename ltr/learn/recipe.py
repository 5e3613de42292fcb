"""How a model is to be trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from ltr.errors import InputError
from ltr.features.batch import LabelSource
from ltr.features.catalogue import DEFAULT_GROUPS, GroupChoice, choose_groups
from ltr.features.semantic import SemanticGroup
from ltr.index.scoring.search import K1, B
from ltr.learn.learners import BUILT_IN, LearnerChoice, learner_class, learner_name
from ltr.learn.learners.lambdamart import LambdaMart, Parameters, check_parameters
from ltr.learn.learners.learner import Learner
from ltr.learn.scores import Runs
from ltr.public import public
from ltr.retrieve.retrieval import RetrieverChoice
from ltr.retrieve.retrievers import Bm25Retriever

ClickLabels = Literal["corrected", "raw", "organisers"]

# The labels that each of these options implies.
_SOURCE_OF = {
    "qrels": "qrels",
    **dict.fromkeys(("clicks", "log", "click_labels", "bias"), "clicks"),
}


@public
@dataclass(frozen=True, eq=False)
class Recipe:
    """How to train a model: `Workspace.train(Recipe(...))`. Each table is a frame or a file.

    Args:
        features, without: Feature groups to use and to leave out: names, files or classes.
        labels: "qrels", "clicks" or "collection". By default, the first of these that there is.
        qrels, clicks: Judgments, and a click log or click rates, in place of the data's own.
        queries: The queries that those name, if they are not the data's.
        log: The log of `ltr serve`, which holds both clicks and queries.
        semantic: The encoder: a Hugging Face name or a folder, True for the default one, or False
            for none. None gives the default one, not adapted, to up to 30,000 questions.
        retriever: What finds the candidates: "blend", "bm25", "bm25f" or a `Retriever`.
        candidates: How many retrieved questions the model reorders.
        parameters: LightGBM's parameters, as `Workspace.tune` finds them.
        denoise: Whether to down-weight the pairs whose labels look wrong.
        seed: The same seed gives the same model.
        scheduler: The address of a Dask cluster, for indexing, encoding and features.
        learner: "lambdamart", "linear" or a `Learner` class. By default, held-out queries choose.
        trees: LambdaMART's number of trees. By default, held-out queries choose.
        first_stage: A run whose lists are the candidates.
        scores: Runs to use as features, by name.
        prompts: What the encoder puts before a query, and before a document.
        adapt_seconds: The time budget for adapting the encoder; 0 for none.
        k1, b: BM25's parameters.
        click_labels: "corrected" for position, "raw" rates, or the "organisers" grades.
        bias: The position bias to correct for, such as "power:0.5", in place of the measured one.
    """

    features: Sequence[GroupChoice] = ("default",)
    without: Sequence[str] = ()
    labels: LabelSource | None = None
    qrels: pd.DataFrame | Path | str | None = None
    clicks: pd.DataFrame | Path | str | None = None
    queries: pd.DataFrame | Path | str | Mapping[str, str] | None = None
    log: Path | str | None = None
    semantic: str | bool | None = None
    retriever: RetrieverChoice = "blend"
    candidates: int = 200
    parameters: Parameters = field(default_factory=dict)
    denoise: bool = False
    seed: int = 0
    scheduler: str | None = None
    learner: LearnerChoice | None = None
    trees: int | None = None
    first_stage: pd.DataFrame | Path | str | None = None
    scores: Runs = field(default_factory=dict)
    prompts: tuple[str, str] | None = None
    adapt_seconds: float | None = None
    k1: float | None = None
    b: float | None = None
    click_labels: ClickLabels = "corrected"
    bias: str | None = None

    def __post_init__(self) -> None:
        check_parameters(self.parameters)
        learner_class(self.learner or "linear")
        if not 0 <= self.seed < 2**31:
            raise InputError("the seed is a whole number from 0 to 2,147,483,647")
        if self.candidates < 2:
            raise InputError("a model needs at least 2 candidates for each query")
        if self.trees is not None and (self.trees < 1 or self.system != "lambdamart"):
            raise InputError(
                "--trees is LambdaMART's number of trees; give 1 or more, and no other --learner"
            )
        if not self.semantic and (self.prompts or self.adapt_seconds is not None):
            raise InputError("prompts and --adapt-seconds are for an encoder; add --semantic")
        if self.semantic is False and "semantic" in self.features:
            raise InputError("--no-semantic is given, but --features names semantic; choose one")
        if not (self.adapt_seconds or 0) >= 0:
            raise InputError("--adapt-seconds cannot be negative")
        if self.bias and self.click_labels != "corrected":
            raise InputError(
                f"{self.click_labels} click labels take no --bias; drop one of the two"
            )
        for option, source in _SOURCE_OF.items():
            if option in self._label_options and self.source != source:
                flag = "--" + option.replace("_", "-")
                raise InputError(f"{flag} is given, but the labels are {self.source}; choose one")

    @property
    def options(self) -> dict[str, Any]:
        """Every field, as a model's record keeps it."""
        return {option.name: plain(getattr(self, option.name)) for option in fields(self)}

    @property
    def has_default_encoder(self) -> bool:
        """Whether the encoder comes with the default groups, as nobody has asked or refused."""
        named = set(choose_groups(self.features))
        is_default = self.semantic is None and named >= set(DEFAULT_GROUPS)
        return is_default and SemanticGroup not in named and "semantic" not in self.without

    @property
    def source(self) -> str | None:
        return self.labels or next((_SOURCE_OF[name] for name in self._label_options), None)

    @property
    def _label_options(self) -> list[str]:
        given = {name: getattr(self, name) for name in _SOURCE_OF}
        given["click_labels"] = None if self.click_labels == "corrected" else self.click_labels
        return [name for name, value in given.items() if value is not None]

    @property
    def bm25(self) -> Bm25Retriever:
        return Bm25Retriever(
            k1=K1 if self.k1 is None else self.k1, b=B if self.b is None else self.b
        )

    @property
    def system(self) -> str | None:
        """The name of the learner that was asked for."""
        if self.learner is None:
            return None if self.trees is None else "lambdamart"
        return learner_name(learner_class(self.learner))

    def make_learner(self, system: str, trees: int = 0) -> Learner:
        if system == "lambdamart":
            return LambdaMart(self.parameters, self.trees or trees, self.seed, self.denoise)
        learner = (BUILT_IN.get(system) or learner_class(self.learner or system))()
        learner.seed = self.seed
        return learner


def plain(value: Any) -> Any:
    """The value as JSON can hold it."""
    if isinstance(value, pd.DataFrame):
        return f"a frame of {len(value):,} rows"
    if isinstance(value, Mapping):
        return {str(key): plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain(member) for member in value]
    if value is None or isinstance(value, bool | int | float | str):
        return None if pd.isna(value) else value
    return (
        str(value) if isinstance(value, Path) else getattr(value, "__name__", type(value).__name__)
    )
