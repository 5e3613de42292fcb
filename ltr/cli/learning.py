"""The options that `train`, `features`, `ablate` and `tune` share, declared once."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ltr.cli import options
from ltr.cli.commands import Argument, Commands, Option
from ltr.cli.options import code_files, run_file
from ltr.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from ltr.learn.recipe import Recipe
    from ltr.workspace import Workspace

# The options that mean nothing for a feature file.
_OF_TEXT = (
    *("features", "without", "labels", "qrels", "clicks", "log", "semantic", "language"),
    *("candidates", "scores", "k1", "b", "click_labels", "bias"),
)


@dataclass(frozen=True)
class Learning:
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="LETOR files, in place of a data folder."),
    ] = None
    data: options.Data = None
    workspace: options.WorkspaceFolder = options.DEFAULT_WORKSPACE
    language: options.Language = None
    features: Annotated[
        str,
        Option(reads=code_files, help="Groups (see `ltr features`), FILE.toml or FILE.py:Class."),
    ] = "default"
    without: Annotated[str | None, Option(help="Groups to leave out.")] = None
    labels: Annotated[
        Literal["qrels", "clicks", "collection"] | None,
        Option(help="By default the first of these that there is."),
    ] = None
    qrels: Annotated[Path | None, Option(help="Judgments, in place of the data's.")] = None
    clicks: Annotated[Path | None, Option(help="A click log, or clickthrough.")] = None
    log: Annotated[Path | None, Option(help="The log of `ltr serve`, or a UBI log.")] = None
    semantic: Annotated[
        str | None,
        Option(
            is_flag=False,
            flag_value="",
            metavar="[MODEL]",
            reads=lambda folder: [folder],
            help="Use the encoder at any size, and adapt it; or name another, or its folder.",
        ),
    ] = None
    no_semantic: Annotated[bool, Option(help="Do without the encoder.")] = False
    query_prompt: Annotated[str | None, Option(help="Its prefix for a query.")] = None
    document_prompt: Annotated[str | None, Option(help="Its prefix for a question.")] = None
    adapt_seconds: Annotated[
        float | None,
        Option(help="The time budget for adapting the encoder: 240 by default, 0 for none."),
    ] = None
    retriever: Annotated[
        str,
        Option(
            reads=code_files, help="What finds candidates: blend, bm25, bm25f or FILE.py:Class."
        ),
    ] = "blend"
    depth: Annotated[int, Option(min=2, help="How many candidates it finds.")] = 200
    learner: Annotated[
        str | None,
        Option(reads=code_files, help="lambdamart, linear or FILE.py:Class; by default, the best."),
    ] = None
    trees: Annotated[
        int | None, Option(min=1, help="LambdaMART's number of trees; by default, the best.")
    ] = None
    candidates: Annotated[Path | None, Option(metavar="RUN", help="Reorder its lists.")] = None
    scores: Annotated[
        list[str] | None, Option(metavar="NAME=RUN", reads=run_file, help="Use a run as a feature.")
    ] = None
    k1: Annotated[float | None, Option(min=0, help="BM25's k1.")] = None
    b: Annotated[float | None, Option(min=0, max=1, help="BM25's b.")] = None
    click_labels: Annotated[
        Literal["corrected", "raw", "organisers"],
        Option(help="Clicks corrected for position, raw rates, or OpenLiveQ's grades."),
    ] = "corrected"
    bias: Annotated[
        str | None, Option(help="Assume this position bias: none, power, power:0.5, ...")
    ] = None
    parameters: Annotated[Path | None, Option(help="JSON from `ltr tune`.")] = None
    denoise: Annotated[bool, Option(help="Down-weight pairs that look mislabelled.")] = False
    seed: options.Seed = 0
    user_dictionary: options.UserDictionary = None
    synonyms: options.Synonyms = None
    columns: options.Columns = None
    sheets: options.Sheets = None
    encoding: options.Encoding = None
    scheduler: options.Scheduler = None

    def open(self) -> "Workspace":
        from ltr.workspace import Workspace

        return Workspace(
            self.workspace,
            self.data,
            language=self.language,
            user_dictionary=self.user_dictionary,
            synonyms=self.synonyms,
            encoding=self.encoding,
            columns=options.column_mapping(self.columns),
            sheets=options.names(self.sheets),
        )

    def recipe(self) -> "Recipe":
        from ltr.learn.recipe import Recipe

        if self.no_semantic and self.semantic is not None:
            raise InputError("--semantic and --no-semantic are both given; choose one")
        semantic = True if self.semantic == "" else self.semantic
        prompts = self.query_prompt or "", self.document_prompt or ""
        return Recipe(
            features=options.names(self.features),
            without=options.names(self.without),
            labels=self.labels,
            qrels=self.qrels,
            clicks=self.clicks,
            log=self.log,
            semantic=False if self.no_semantic else semantic,
            prompts=None if self.query_prompt is self.document_prompt is None else prompts,
            adapt_seconds=self.adapt_seconds,
            retriever=self.retriever,
            candidates=self.depth,
            parameters=_read_parameters(self.parameters) if self.parameters else {},
            denoise=self.denoise,
            seed=self.seed,
            learner=self.learner,
            trees=self.trees,
            first_stage=self.candidates,
            scores=named_files(self.scores),
            k1=self.k1,
            b=self.b,
            click_labels=self.click_labels,
            bias=self.bias,
            scheduler=self.scheduler,
        )

    def table(self) -> "pd.DataFrame | None":
        """The rows of the feature files, if any are named."""
        from ltr.learn.feature_files import feature_files_at, read_feature_files

        files = self.files or (self.data and feature_files_at(self.data, self.encoding))
        if not files:
            return None
        if given := [name for name in _OF_TEXT if getattr(self, name) != getattr(Learning, name)]:
            raise InputError(
                f"a feature file brings its own features and grades; drop "
                f"--{given[0].replace('_', '-')}"
            )
        return read_feature_files(files, self.encoding)


def named_files(words: list[str] | None) -> dict[str, Path]:
    """The runs of `--scores NAME=RUN`, which may be given several times."""
    files = {}
    for name, _, path in (word.partition("=") for word in words or ()):
        if not name or not path or name in files:
            raise InputError(f"--scores {name}: write NAME=RUN, with another name for each run")
        files[name] = Path(path)
    return files


def _read_parameters(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: not a JSON object as `ltr tune` writes it ({error})") from error


def learning_command(app: Commands) -> Callable[[Callable[..., None]], None]:
    """Register a function whose first parameter is a `Learning`, spread into its options."""

    def register(command: Callable[..., None]) -> None:
        shared = inspect.signature(Learning).parameters
        _, *own = inspect.signature(command).parameters.values()

        @wraps(command, assigned=("__name__", "__doc__"))
        def spread(**values: Any) -> None:
            command(Learning(**{name: values.pop(name) for name in shared}), **values)

        spread.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
        app.command()(spread)

    return register
