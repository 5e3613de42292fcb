"""When a row's period of publication starts and ends, from the columns that say so."""

import re
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ltr.data.layouts import IGNORE, bare_name, name_key
from ltr.data.tables import dates, values
from ltr.data.tables.reader import Cells
from ltr.errors import InputError
from ltr.storage import Array

# What the columns are called.
SHOWING = "(?:web|hp|ホームページ)?(?:公開|掲載|表示)"
_DAY = "(?:予定|予約)?(?:日時?|年月日)"
_START = (
    f"{SHOWING}(?:期間|{_DAY}|(?:期間)?開始(?:{_DAY})?)|publish(?:from|start)|datepublished"
    "|(?:publish(?:ed)?|publication)(?:start)?(?:at|on|date|time)"
)
_END = f"{SHOWING}(?:期間)?(?:終了|期限)(?:{_DAY})?|publish(?:until|end)(?:at|date)?"
# Unlike an end, a withdrawal does not wait for its day to pass.
_WITHDRAWAL = f"(?:非公開|公開停止|削除){_DAY}|(?:deleted|unpublish(?:ed)?|expires?)(?:at|on|date)"

# What the cells say, and what that means. Databases write the year 9999 for never.
_AS_MEANT = {
    "^(9999|未定|調整中).*": "2200-01-01",
    "^(無期限|期限なし|即時|随時|常時|通年).*|^0$": "",
    " 24:00.*": " 23:59:59",
}
_TO = r"\s*[～〜~]\s*"
_AS_START = {f"{_TO}.*": "", r"^(\d{4}年\d\d?月)$": r"\11日"}
_AS_END = {f".*{_TO}": ""}


def is_period(name: str) -> bool:
    return bool(re.fullmatch(f"{_START}|{_END}|{_WITHDRAWAL}", _key(name)))


def starts_and_ends(cells: Cells, name: str, texts: Any) -> tuple[Array, Array]:
    """Each row's times by this machine's clock, or NaT. A cell may give both: 2030/4/1～2030/5/1.

    `texts` are the column's trimmed cells. Dates under any other name, such as 公開, are starts.
    """
    key = _key(name)
    is_end = bool(re.fullmatch(f"{_END}|{_WITHDRAWAL}", key))
    has_end = pc.or_(pc.match_substring_regex(texts, _TO), is_end)
    is_last_day = not (key.endswith("日時") or re.fullmatch(_WITHDRAWAL, key))
    read_starts = partial(_moments, rewrites=_AS_START, is_last_day=False)
    read_ends = partial(_moments, rewrites=_AS_END, is_last_day=is_last_day)
    try:
        return (
            cells.parse(name, pc.if_else(is_end, "", texts), read_starts),
            cells.parse(name, pc.if_else(has_end, texts, ""), read_ends),
        )
    except InputError as error:
        remedy = f"To publish rows whatever it says, add --columns {name}={IGNORE}"
        raise InputError(f"{error}. {remedy}") from error


def only_dates(marks: Any) -> Any:
    """The marks that give the day of publication instead of a yes. The others are empty."""
    texts = values.label(marks)
    return pc.if_else(pc.match_substring_regex(texts, r"^\d{4}\D\d+\D\d"), texts, "")


def _key(name: str) -> str:
    """In 公開期間（終了）, the brackets hold more than a remark."""
    return bare_name(re.sub(r"[(\[【]((?:開始|終了)日?時?)[)\]】]", r"\1", name_key(name)))


def _moments(texts: Any, rewrites: dict[str, str], is_last_day: bool) -> Array:
    for written, meant in {**rewrites, **_AS_MEANT}.items():
        texts = pc.replace_substring_regex(texts, written, meant)
    moments = np.array(dates.date(texts), "M8[s]")
    if is_last_day:  # A day without a time counts whole.
        moments += (moments == moments.astype("M8[D]")) * np.timedelta64(1, "D")
    moments += np.array(dates.shifts_to_local_time(texts))
    return moments
