"""Cells as ids, text, numbers, flags and dates. Each parser maps an Arrow array to another."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.tables.source import MAX_POST_CHARACTERS, MAX_QUERY_CHARACTERS

Parser = Callable[[Any], Any]
TEXT = pa.large_string()
TAG_SEPARATOR = " | "

_UNKNOWN = {"", "-", "--", "—", "–", "―", "ー", "na", "n/a", "#n/a", "nan", "nat", "null", "none"}
_UNKNOWN |= {"\\n", "<na>", "なし", "不明"}
_NO_USER = ["NULL", "\\N", "NaN", "nan", "NA", "<NA>", "#N/A", "-"]
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([, '’])\d{3}(\1\d{3})*(\.\d*)?")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?inf(inity)?")
_YES = {"1", "true", "t", "yes", "y", "はい", "○", "〇", "◯", "✓", "あり", "有"}
_NO = {"0", "false", "f", "no", "n", "いいえ", "×", "無"}
STATUSES = {
    **dict.fromkeys(("open", "回答受付中", "解決受付中", "受付中"), "open"),
    **dict.fromkeys(("voting", "投票受付中", "投票中"), "voting"),
    **dict.fromkeys(("solved", "解決済み", "解決済"), "solved"),
}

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


class BadCellError(Exception):
    """Raised by a parser, which knows the row; the reader adds the file, line and column."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def refuse(is_bad: Any, problem: str) -> None:
    """Raise for the first row that `is_bad`, if there is one."""
    is_bad = np.asarray(is_bad)
    if is_bad.any():
        raise BadCellError(int(is_bad.argmax()), problem)


def spelling(cell: str) -> str:
    """A cell trimmed, in lower case and normalised by NFKC."""
    return unicodedata.normalize("NFKC", cell).strip().lower()


def each_distinct(cells: Any, parse: Callable[[str], Any], result: Any) -> Any:
    """Parse the `spelling` of each distinct cell once. An unknown, such as N/A, gives null."""
    encoded = pc.dictionary_encode(as_text(cells))
    values = []
    for code, word in enumerate(map(spelling, encoded.dictionary.to_pylist())):
        try:
            values.append(None if word in _UNKNOWN else parse(word))
        except ValueError as error:
            raise BadCellError(pc.index(encoded.indices, code).as_py(), str(error)) from error
    return pa.array(values, result).take(encoded.indices)


def as_text(cells: Any) -> Any:
    # One missing value turns a whole column of integers into floats, but the id 7 is not "7.0".
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        if pc.all(
            pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**53))
        ).as_py():
            cells = cells.cast(pa.int64())
    cells = cells.cast(TEXT)
    return cells.fill_null("") if cells.null_count else cells


def label(cells: Any) -> Any:
    """Text without blanks at its ends."""
    texts = as_text(cells)
    if content_of(texts).view(np.int8).min(initial=127) > ord(" "):  # ASCII, and no blank.
        return texts
    return pc.utf8_trim(texts, " \t\n\r\0\xa0\u3000\u200b\ufeff")


def optional_identifier(cells: Any, *, exact: bool = False) -> Any:
    """Ids as text, which may be empty. Unless `exact`, a column of 7.0, 8.0, ... gives 7, 8, ..."""
    ids = label(cells)
    content = content_of(ids)
    if content.min(initial=255) <= ord("\r"):
        refuse(pc.match_substring_regex(ids, r"[\t\n\r]"), "holds a tab or line break; remove it")
    is_likely = not exact and content[-2:].tobytes() == b".0"
    if is_likely and pc.all(pc.match_substring_regex(ids, r"^(-?\d+\.0)?$")).as_py():
        return pc.utf8_slice_codeunits(ids, 0, -2)
    return ids


def identifier(cells: Any, *, exact: bool = False) -> Any:
    ids = optional_identifier(cells, exact=exact)
    refuse(pc.binary_length(ids).to_numpy() == 0, "is empty; fill it in or remove the row")
    return ids


def content_of(texts: Any) -> Any:
    """The bytes of a large string array, end to end."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[1]]


def user(cells: Any) -> Any:
    """A user's id, or "": unknown authors must not be taken for one user called NULL."""
    ids = label(cells)
    is_unknown = pc.is_in(ids, pa.array(_NO_USER, TEXT))
    return optional_identifier(pc.if_else(is_unknown, pa.scalar("", TEXT), ids))


def category(cells: Any) -> Any:
    """Category names, with one spelling for those that look the same.

    For example, macOS stores が as か followed by a combining mark.
    """
    encoded = pc.dictionary_encode(label(cells))
    names = (unicodedata.normalize("NFC", name) for name in encoded.dictionary.to_pylist())
    return pa.array([name.replace("\xa0", " ") for name in names], TEXT).take(encoded.indices)


def joined_tags(tags: str) -> str:
    """A cell of tags, such as `a, b`, `#a #b` or `<a><b>`, as a `category` holds them."""
    names = (name.strip() for name in re.split(r"[,、，;|<>\n\u3000]|(?:^|\s)[#＃]", tags))
    return TAG_SEPARATOR.join(dict.fromkeys(filter(None, names)))


def category_paths(category: str) -> list[str]:
    """A question's category and its tags, each of which filters: `税 > 住民税 | 還付` has two."""
    return [path for path in category.split(TAG_SEPARATOR) if path]


def post(cells: Any, limit: int = MAX_POST_CHARACTERS) -> Any:
    texts = label(cells)
    if (pc.binary_length(texts).to_numpy() > limit).any():
        too_long = pc.utf8_length(texts).to_numpy() > limit
        refuse(too_long, f"is over the limit of {limit:,} characters; shorten it")
    return texts


def query(cells: Any) -> Any:
    return post(cells, MAX_QUERY_CHARACTERS)


def status(cells: Any) -> Any:
    return pc.coalesce(each_distinct(cells, STATUSES.get, TEXT), label(cells))


def _number(word: str) -> float:
    word = word.replace("−", "-").lstrip("'")
    if word.endswith("%"):
        return _number(word[:-1].strip()) / 100
    word = word.rstrip("件回人点位 ")
    if grouped := _GROUPED.fullmatch(word):
        word = word.replace(grouped[1], "")
    if not _PLAIN.fullmatch(word):
        raise ValueError("is not a number; write it as 1234 or 0.5")
    return float(word)


def optional_number(cells: Any) -> Any:
    """Floats, NaN where unknown."""
    try:
        numbers = cells.cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        numbers = each_distinct(cells, _number, pa.float64())
    return numbers.fill_null(np.nan) if numbers.null_count else numbers


def score(cells: Any) -> Any:
    """A number that must be present. A comma is refused, because it might be a decimal point."""
    if cells.type == TEXT and (content_of(cells) == ord(",")).any():
        refuse(pc.match_substring(cells, ","), "has a comma; write it as 1234 or 0.5")
    numbers = optional_number(cells)
    refuse(np.isnan(numbers.to_numpy()), "is not a number; fill it in or remove the row")
    return numbers


def number(cells: Any) -> Any:
    numbers = score(cells)
    refuse(np.isinf(numbers.to_numpy()), "is not finite; write a number")
    return numbers


def grade(cells: Any) -> Any:
    """A number, or one of NTCIR's levels, such as L2."""
    if cells.type == TEXT and (content_of(cells) == ord("L")).any():
        cells = pc.replace_substring_regex(label(cells), r"^L(\d+)$", r"\1")
    return number(cells)


def points(cells: Any) -> Any:
    """Numbers such as votes, NaN where unknown.

    If the other cells are whole numbers, one such as 1.234 is refused, because it may mean 1234.
    """
    numbers = optional_number(cells)
    refuse(np.isinf(numbers.to_numpy()), "is not finite; write a number")
    if cells.type == TEXT and (content_of(cells) == ord(".")).any():
        is_unclear = np.asarray(pc.match_substring_regex(cells, r"^\s*-?[1-9]\d{0,2}\.\d{3}\s*$"))
        if not (numbers.to_numpy()[~is_unclear] % 1 > 0).any():
            refuse(is_unclear, "may be a fraction or thousands; write it as 1234 or 1.2340")
    return numbers


def count(cells: Any) -> Any:
    """Whole numbers from 0, NaN where unknown."""
    numbers = points(cells)
    values = numbers.to_numpy()
    is_bad = (values < 0) | (np.floor(values) < values) | (values > 2**53)
    refuse(is_bad, "is not a whole number from 0 up; correct it")
    return numbers


def rank(cells: Any) -> Any:
    ranks = count(cells).to_numpy()
    refuse(~(ranks >= 1), "is not a rank; count positions from 1")
    return pa.array(ranks.astype(np.int64))


def optional_share(cells: Any) -> Any:
    shares = optional_number(cells)
    values = shares.to_numpy()
    refuse((values < 0) | (values > 1), "is not between 0 and 1; write 0.25 or 25%")
    return shares


def share(cells: Any) -> Any:
    return optional_share(score(cells))


def yes(word: str) -> bool:
    if _PLAIN.fullmatch(word):
        word = f"{float(word):g}"
    if word not in _YES and word not in _NO:
        raise ValueError("is neither yes nor no; write 1 or 0")
    return word in _YES


def flag(cells: Any) -> Any:
    return each_distinct(cells, yes, pa.bool_()).fill_null(False)


def date(cells: Any) -> Any:
    """Timestamps without a zone, null where unknown.

    A stated time zone is dropped, not converted. People read and filter by the day that the data
    shows, and 08:00 on 1 April in Japan must not become 31 March.
    """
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


def _date(word: str) -> datetime | None:
    if word.startswith("0000-00-00"):  # MySQL writes this for a missing date.
        return None
    moment = _from_text(word) or _from_number(word)
    if moment is None:
        raise ValueError(
            "is not a date, or leaves the order of year, month and day unclear; write the year "
            "first, as in 2016-06-10 or 2016-06-10 09:30"
        )
    if not 1678 <= moment.year <= 2261:
        raise ValueError("is not between the years 1678 and 2261; correct it or leave it empty")
    return moment


def _from_number(word: str) -> datetime | None:
    """A date written as Excel's day number, or as Unix seconds or milliseconds.

    The number's size shows which it is, because their ranges do not overlap.
    """
    if re.fullmatch(r"[2-6]\d{4}(\.\d+)?", word):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(word) * 86_400))
    if re.fullmatch(r"\d{9,10}(\.\d+)?", word):
        return datetime(1970, 1, 1) + timedelta(seconds=float(word))
    if re.fullmatch(r"9\d{11}|1\d{12}", word):
        return datetime(1970, 1, 1) + timedelta(milliseconds=int(word))
    return None


def _from_text(word: str) -> datetime | None:
    match = next(filter(None, (re.fullmatch(form, word) for form in _FORMS)), None)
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

    def shift(word: str) -> timedelta | None:
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(word.upper().replace("/", "-"))
            return moment.astimezone().replace(tzinfo=moment.tzinfo) - moment
        return None

    with_zones = pc.if_else(pc.match_substring_regex(texts, _ISO_ZONE), texts, "")
    return each_distinct(with_zones, shift, pa.duration("s")).fill_null(0)


def now() -> datetime:
    """The local time, by which periods of publication start and end."""
    return datetime.now()
