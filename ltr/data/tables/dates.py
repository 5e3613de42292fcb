"""Dates as people and programs write them.

A stated time zone is dropped, not converted. People read and filter by the day that the data
shows, and 08:00 on 1 April in Japan must not become 31 March.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.tables.values import TEXT, each_distinct, label

_STAMP = pa.timestamp("ns")
_ERAS = {"令和": 2018, "r": 2018, "平成": 1988, "h": 1988, "昭和": 1925, "s": 1925}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME = (
    r"日?\s*(?:\(.{1,3}\))?[\st,]*(?:at )?"
    r"(?:(?P<before>午前|午後)?\s*(?P<hour>\d\d?)[:時]\s*(?:(?P<minute>\d\d?)[:分]?)?"
    r"(?:(?P<second>\d\d?(?:[.,]\d+)?)秒?)?\s*(?P<after>[ap]m)?"
    r"\s*(?:z|utc|gmt|jst)?\s*(?:[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_FORMS = [
    day + _TIME
    for day in (
        rf"(?:(?P<era>{'|'.join(_ERAS)})\s*(?P<era_year>\d\d?|元)|(?P<year>\d{{4}}))"
        r"\s*[-/.年]\s*(?P<month>\d\d?)\s*[-/.月]\s*(?P<day>\d\d?)(?!\d)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)(?!\d)",
        rf"{_WEEKDAY}(?P<day>\d\d?)[- ]{_MONTH_NAME}[- ,]+(?P<year>\d{{4}})",
        rf"{_WEEKDAY}{_MONTH_NAME} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
    )
]
_ISO_ZONE = r"(:\d\d(?:\.\d+)?)(Z|[+-][\d:]+)$"
_REMEDY = "write the year first, as in 2016-06-10 or 2016-06-10 09:30"


def date(cells: Any) -> Any:
    """Timestamps without a zone, null where unknown."""
    if pa.types.is_temporal(cells.type):
        plain = pc.local_timestamp(cells) if getattr(cells.type, "tz", None) else cells
    else:
        cells = label(cells)
        plain = pc.replace_substring(cells, "/", "-")
        plain = pc.replace_substring_regex(plain, _ISO_ZONE, r"\1")
        plain = pc.if_else(pc.equal(plain, ""), pa.scalar(None, TEXT), plain)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return plain.cast(_STAMP)  # Arrow reads ISO 8601 far faster than `_date` does.
    return each_distinct(cells, _date, _STAMP)


def _date(spelling: str) -> datetime | None:
    if spelling.startswith("0000-00-00"):  # MySQL writes this for a missing date.
        return None
    moment = _from_text(spelling) or _from_number(spelling)
    if moment is None:
        if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", spelling):
            raise ValueError(f"leaves the order of year, month and day unclear; {_REMEDY}")
        raise ValueError(f"is not a date; {_REMEDY}")
    if not 1678 <= moment.year <= 2261:
        raise ValueError("is not between the years 1678 and 2261; correct it or leave it empty")
    return moment


def _from_number(spelling: str) -> datetime | None:
    """A date written as Excel's day number, or as Unix seconds or milliseconds.

    The number's size shows which it is, because their ranges do not overlap.
    """
    if re.fullmatch(r"[2-6]\d{4}(\.\d+)?", spelling):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(spelling) * 86_400))
    if re.fullmatch(r"\d{9,10}(\.\d+)?", spelling):
        return datetime(1970, 1, 1) + timedelta(seconds=float(spelling))
    if re.fullmatch(r"9\d{11}|1\d{12}", spelling):
        return datetime(1970, 1, 1) + timedelta(milliseconds=int(spelling))
    return None


def _from_text(spelling: str) -> datetime | None:
    match = next(filter(None, (re.fullmatch(form, spelling) for form in _FORMS)), None)
    if match is None:
        return None
    part = match.groupdict("")
    year = int(part["year"] or _ERAS[part["era"]] + int(part["era_year"].replace("元", "1")))
    month = int(part["month"]) if part["month"].isdigit() else _MONTHS.index(part["month"]) + 1
    hour = int(part["hour"] or 0)
    if half := part["before"] or part["after"]:
        hour = hour % 12 + 12 * (half in ("午後", "pm"))
    seconds = timedelta(seconds=float(part["second"].replace(",", ".") or 0))
    try:
        return datetime(year, month, int(part["day"]), hour, int(part["minute"] or 0)) + seconds
    except (ValueError, OverflowError):
        return None


def shifts_to_local_time(texts: Any) -> Any:
    """What to add to each `date` before comparing it with `now`. It is 0 without an ISO zone."""

    def shift(spelling: str) -> timedelta | None:
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(spelling.upper().replace("/", "-"))
            return moment.astimezone().replace(tzinfo=moment.tzinfo) - moment
        return None

    with_zones = pc.if_else(pc.match_substring_regex(texts, _ISO_ZONE), texts, "")
    return each_distinct(with_zones, shift, pa.duration("s")).fill_null(0)


def now() -> datetime:
    """The local time, by which periods of publication start and end."""
    return datetime.now()
