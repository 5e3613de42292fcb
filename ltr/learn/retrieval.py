"""The retriever that a recipe, a model or an option names."""

from collections.abc import Callable
from functools import partial

from ltr.errors import InputError
from ltr.features.lexical import LexicalGroup
from ltr.features.matrix import FeatureSet
from ltr.index.reader import Index
from ltr.plugins import is_source, load_class, source_of
from ltr.retrieve.blend import Blend
from ltr.retrieve.bm25 import Bm25
from ltr.retrieve.custom import Custom
from ltr.retrieve.rank_bm25 import ReferenceBm25
from ltr.retrieve.retrieval import Retrieval, Retriever

RetrieverChoice = Retriever | str  # An object, a built-in retriever's name, or FILE.py:Class.

_BUILT_IN: dict[str, Callable[..., Retriever]] = {
    "bm25": Bm25,
    "bm25f": partial(Bm25, "bm25f"),
    "rank-bm25": ReferenceBm25,
}
_BLEND = "blend"


def retrieval_for(
    index: Index,
    choice: RetrieverChoice,
    features: FeatureSet | None = None,
    *,
    k1: float | None = None,
    b: float | None = None,
) -> Retrieval:
    """The blend is scored by the lexical group, and by those `features` that can search.

    `k1` and `b` are for BM25, and None is the default.
    """
    parameters = {name: value for name, value in (("k1", k1), ("b", b)) if value is not None}
    if choice != _BLEND:
        return Retrieval(index, _make(choice, **parameters))
    scorers, neighbours = [partial(LexicalGroup(index).blend, state={})], []
    for group in features.groups if features else ():
        if features and group.finds_candidates:
            scorers.append(partial(group.blend, state=features.states[group.name]))
            neighbours.append(partial(group.nearest, state=features.states[group.name]))
    return Retrieval(index, Blend(scorers, neighbours))


def retriever_name(choice: RetrieverChoice) -> str:
    """What a model saves, so that any later process can make the same retriever."""
    if isinstance(choice, str) and choice in (_BLEND, *_BUILT_IN):
        return choice
    made = _make(choice)
    retriever = made.retriever if isinstance(made, Custom) else made
    if (source := source_of(type(retriever))) is None:
        raise InputError(
            f"a model must be able to load the retriever {type(retriever).__name__} again; "
            "define it at the top level of a file of its own"
        )
    _make(source)
    return source


def _make(choice: RetrieverChoice, **parameters: float) -> Retriever:
    if isinstance(choice, str) and choice in _BUILT_IN:
        return _BUILT_IN[choice](**parameters)
    if isinstance(choice, str) and is_source(choice):
        retriever_class = load_class(choice, "retriever", ["search"])
        try:
            choice = retriever_class()
        except TypeError as error:
            raise InputError(f"{choice}: it is made without arguments, but {error}") from error
    if isinstance(choice, type) or not isinstance(choice, Retriever):
        raise InputError(
            f"{choice!r} is not a retriever; use {_BLEND}, {', '.join(_BUILT_IN)}, or "
            "FILE.py:Class for a class with the method search(index, query, depth, only)"
        )
    return choice if isinstance(choice, Bm25) else Custom(choice)
