"""A user's table of responses, wide or long, and its fit under the table's own names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.progress import log
from ltr.ratings.irt import IrtFit, IrtSettings, fit_responses
from ltr.ratings.responses import Responses
from ltr.storage import Array

_WORDS = {
    **dict.fromkeys(["true", "○", "〇"], 1.0),
    **dict.fromkeys(["false", "×", "✕"], 0.0),
    **dict.fromkeys(["", ".", "na", "n/a", "nan", "null"], np.nan),
}
_NOT_A_RESPONSE = -1.0
_PEOPLE = {"respondent", "user", "person", "subject", "student", "examinee", "model", "classifier"}
_ITEMS = {"item", "question", "instance", "task"}
_OUTCOMES = {"response", "resp", "correct", "is_correct", "right", "score", "value", "outcome"}


@dataclass(frozen=True)
class ResponseColumns:
    """Which columns are which; those left as None are recognised. A long table has all three."""

    respondent: str | None = None
    item: str | None = None
    response: str | None = None


def fit_irt(
    table: pd.DataFrame, settings: IrtSettings | None = None, columns: ResponseColumns | None = None
) -> IrtFit:
    """Fit a wide table (a row a respondent, a column an item) or a long one (a row a response).

    A response is 1 or 0; a blank is no response.
    """
    table = table.rename(columns=str)
    columns = _recognised(table, columns or ResponseColumns())
    read = _wide if columns.item is None else _long
    responses, respondents, items = read(table, columns)
    fit = fit_responses(responses, settings)
    return replace(
        fit,
        items=fit.items.assign(item=items),
        respondents=fit.respondents.assign(respondent=respondents),
    )


def _values(cells: pd.DataFrame) -> Array:
    """1, 0, NaN for a blank, or `_NOT_A_RESPONSE`."""
    codes, distinct = pd.factorize(cells.to_numpy().ravel())
    words = pd.Series(distinct).astype(str).str.normalize("NFKC").str.strip().str.lower()
    numbers = pd.to_numeric(words, errors="coerce")
    meanings = numbers.where(numbers.isin([0, 1]), _NOT_A_RESPONSE)
    meanings = meanings.mask(words.isin(_WORDS), words.map(_WORDS))
    return np.append(meanings.to_numpy(float), np.nan)[codes].reshape(cells.shape)


def _checked_values(cells: pd.DataFrame) -> Array:
    values = _values(cells)
    if len(bad := np.argwhere(values == _NOT_A_RESPONSE)):
        row, column = bad[0]
        cell = str(cells.iat[row, column])[:40]
        raise InputError(
            f"row {row + 1}, column {cells.columns[column]!r}: {cell!r} is not a response; use 1, "
            "0 or a blank, and name id columns with --respondent and --item"
        )
    return values


def _recognised(table: pd.DataFrame, given: ResponseColumns) -> ResponseColumns:
    names = list(table.columns)
    if table.empty:
        raise InputError("there are no responses to fit")
    for name in (given.respondent, given.item, given.response):
        if name is not None and name not in names:
            raise InputError(f"no column {name!r} among {', '.join(names)[:200]!r}")
    # A column holds ids if most cells are not responses. One mistyped cell must not decide it.
    mostly_ids = (_values(table) == _NOT_A_RESPONSE).mean(axis=0) > 0.5
    ids = [name for name, is_id in zip(names, mostly_ids, strict=True) if is_id]
    item = given.item or _named(names, _ITEMS)
    respondent = given.respondent or _named(names, _PEOPLE | {"id"})
    if len(names) == 3 and len(ids) == 2:
        item = item or [name for name in ids if name != respondent][-1]
    respondent = respondent or next((name for name in ids if name != item), None)
    if item is None and given.response is None:
        return ResponseColumns(respondent)
    others = [name for name in names if name not in (respondent, item)]
    response = given.response or (others[0] if len(others) == 1 else _named(others, _OUTCOMES))
    if len({respondent, item, response} - {None}) < 3:
        raise InputError(
            "a long table needs three columns; name them with --respondent, --item and --response"
        )
    return ResponseColumns(respondent, item, response)


def _named(names: Sequence[str], known: set[str]) -> str | None:
    spellings = known | {f"{name}{gap}id" for name in known for gap in ("", "_", " ")}
    return min(
        (n for n in names if n.lower() in spellings), key=lambda n: n.lower() == "id", default=None
    )


def _wide(table: pd.DataFrame, columns: ResponseColumns) -> tuple[Responses, pd.Index, pd.Index]:
    respondents = pd.RangeIndex(1, len(table) + 1).astype(str)
    if columns.respondent is not None:
        log.info("Respondents are named by the column %r.", columns.respondent)
        respondents = pd.Index(table[columns.respondent]).astype(str)
        table = table.drop(columns=columns.respondent)
    responses = Responses.from_matrix(_checked_values(table))
    if respondents.has_duplicates:
        raise InputError(
            f"the respondent {respondents[respondents.duplicated()][0]!r} has several rows; give "
            "each one row, or name a long table's columns with --respondent, --item and --response"
        )
    return responses, respondents, table.columns


def _long(table: pd.DataFrame, columns: ResponseColumns) -> tuple[Responses, pd.Index, pd.Index]:
    log.info("A long table: %r responds to %r with %r.", *vars(columns).values())
    values = _checked_values(table[[columns.response]])[:, 0]
    ids = table[[columns.respondent, columns.item]].astype(str).fillna("")
    if (blank := (ids == "").any(axis=1)).any():
        raise InputError(f"row {blank.argmax() + 1}: its respondent or item is blank; fill it in")
    (respondent, respondents), (item, items) = (pd.factorize(ids[name]) for name in ids)
    given = ~np.isnan(values)
    if repeats := ids[given].duplicated().sum():
        log.warning("%d row(s) repeat a respondent and an item; each counts as a try.", repeats)
    responses = Responses(respondent, item, values > 0, len(respondents), len(items))
    return responses.where(given), respondents, items
