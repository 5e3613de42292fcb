"""Where Python users meet `ltr`: their arguments are checked, and results show in a notebook.

`@public` checks each argument against its annotation, so a wrong kind of argument raises
`InputError` before any work is done. The check follows Python's habits and not its type system: a
NumPy integer is an `int`, and a Series is a sequence, but a text is not a sequence of texts.
"""

import ast
import html
import inspect
import os
import re
import sys
import types
import typing
from collections import abc
from functools import cache, wraps
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args, get_origin

from ltr.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_Public = TypeVar("_Public")
_STAND_INS: dict[Any, Any] = {int: Integral, float: Real}
_COLLECTIONS = (abc.Iterable, abc.Collection, abc.Sequence, abc.Set, list, tuple, set, frozenset)


def public(target: _Public) -> _Public:
    """Check the arguments of a function, or of a class's constructor and public methods."""
    if not isinstance(target, type):
        return cast(_Public, _checked(target))
    for name, member in list(vars(target).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(target, name, _checked(member))
    return cast(_Public, target)


def as_frame(
    source: Any, read: abc.Callable[..., "pd.DataFrame"], what: str, columns: abc.Sequence[str] = ()
) -> "pd.DataFrame":
    """The frame, or what `read` finds at the path. It must have these columns."""
    frame = read(source) if isinstance(source, str | os.PathLike) else source
    if not hasattr(frame, "columns"):  # `@public` cannot check the items of an iterator.
        raise InputError(f"{what} must be a frame or a path, not {_shown(frame)}")
    if absent := [name for name in columns if name not in frame]:
        raise InputError(f"no column {absent[0]} in {what}; give {', '.join(columns)}")
    return frame


def notebook_html(*parts: Any) -> str:
    """Sentences and frames as HTML for `_repr_html_`. A frame's index is shown if it has a name."""
    return "".join(
        f"<p>{html.escape(part)}</p>"
        if isinstance(part, str)
        else part.to_html(index=bool(part.index.name), float_format="{:.4f}".format, max_rows=70)
        for part in parts
    )


def _checked(function: Any) -> Any:
    parameters = inspect.signature(function).parameters
    named = {name: p for name, p in parameters.items() if p.annotation is not p.empty}
    title = function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def call(*values: Any, **keywords: Any) -> Any:
        for name, value in (*zip(parameters, values, strict=False), *keywords.items()):
            if name in named and value is not named[name].default:
                kind, module = named[name].annotation, function.__module__
                if not _fits(value, kind, module):
                    wanted = _evaluated(kind, module) if isinstance(kind, str) else kind
                    wanted = re.sub(r"(\w+\.)+(?=\w)|Literal", "", inspect.formatannotation(wanted))
                    wanted = wanted if len(wanted) <= 80 else f"as help({title}) describes it"
                    raise InputError(f"{title}: `{name}` must be {wanted}, not {_shown(value)}")
                if name == "seed" and isinstance(value, Real) and float(value) < 0:
                    raise InputError(f"{title}: `seed` must not be negative")
        return function(*values, **keywords)

    return call


def _fits(value: Any, kind: Any, module: str) -> bool:
    if isinstance(kind, typing.ForwardRef):
        kind = kind.__forward_arg__
    if isinstance(kind, str):
        return any(_fits(value, _evaluated(option, module), module) for option in _options(kind))
    origin, inner = get_origin(kind) or kind, get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, option, module) for option in inner)
    if origin is typing.Literal:
        return isinstance(value, abc.Hashable) and value in inner
    if origin is None:
        return value is None
    if origin is Any or not isinstance(origin, type):
        return True
    if origin is bool:
        return isinstance(value, abc.Hashable) and value in (True, False)
    if issubclass(origin, os.PathLike):
        return isinstance(value, os.PathLike)
    is_frame = getattr(value, "ndim", 1) != 1
    if origin in (abc.Mapping, dict):
        if is_frame or not hasattr(value, "items") or isinstance(value, type):
            return False
        key, item = inner
        return all(_fits(k, key, module) and _fits(v, item, module) for k, v in value.items())
    if origin is tuple and ... not in inner:
        is_whole = isinstance(value, tuple | list) and len(value) == len(inner)
        return is_whole and all(_fits(*each, module) for each in zip(value, inner, strict=True))
    if origin in _COLLECTIONS:
        if isinstance(value, abc.Iterator):  # Looking at its items would use them up.
            return origin is abc.Iterable
        if is_frame or isinstance(value, str | bytes | abc.Mapping):
            return False
        return isinstance(value, abc.Collection) and all(_fits(v, inner[0], module) for v in value)
    if typing.Protocol in origin.__bases__:
        return all(hasattr(value, name) for name in vars(origin) if not name.startswith("_"))
    return isinstance(value, _STAND_INS.get(origin, origin))


@cache
def _options(annotation: str) -> list[str]:
    """The sides of `A | B`. Frames are last, so that passing a path does not import pandas."""
    node = ast.parse(annotation, mode="eval").body
    if not isinstance(node, ast.BinOp):
        return [annotation]
    options = [*_options(ast.unparse(node.left)), ast.unparse(node.right)]
    return sorted(options, key=lambda option: "pd." in option)


@cache
def _evaluated(annotation: str, module: str) -> Any:
    """Names that the module imports only for type checkers are imported now, as they are needed."""
    names = dict(vars(sys.modules[module]))
    if absent := set(re.findall(r"\w+", annotation)) - {*names, *names["__builtins__"]}:
        for node in ast.walk(ast.parse(inspect.getsource(sys.modules[module]))):
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            if is_import and any((a.asname or a.name) in absent for a in vars(node)["names"]):
                exec(ast.unparse(node), names)
    # pandas can be subscripted only by type checkers, as in `pd.Series[str]`.
    return eval(re.sub(r"(Series|Index)\[\w+\]", r"\1", annotation), names)


def _shown(value: Any) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= 60 else f"this {type(value).__name__}"
