"""Another engine's searches and clicks, in the User Behavior Insights (UBI) format.

The file has one JSON object a line: queries, and `impression` and `click` events that name them by
`query_id`. It may be an OpenSearch bulk file, or an export of search hits with `_source`. Client,
session and user ids are never read.
"""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.data.tables.records import json_lines
from ltr.errors import InputError
from ltr.progress import log

# A search's text and time, the ids that it showed, their ranks, and those that were clicked.
Page = tuple[str, datetime | np.datetime64 | None, Sequence[str], Iterable[int], Collection[str]]

_BULK_ACTIONS = ({"index"}, {"create"}, {"delete"})
_CLICKS = ("click", "click_through")
_HIT_LISTS = ("query_response_hit_ids", "query_response_object_ids", "query_response_objects_ids")


@dataclass(slots=True)
class _Search:
    """`shown` and `clicked` give each object's position as the log wrote it, if it did.

    `pages` holds the time and the hits of each query record, and `responses` of each response.
    """

    text: str = ""
    time: datetime | None = None
    pages: list[tuple[datetime, list[str]]] = field(default_factory=list)
    responses: list[tuple[datetime, list[str]]] = field(default_factory=list)
    shown: dict[str, int | None] = field(default_factory=dict)
    clicked: dict[str, int | None] = field(default_factory=dict)


def plain_query(text: str) -> str:
    """A query as any log keeps it: with single spaces, and with が as one character, not two."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def logged_query_id(text: str) -> str:
    """The id that a query has in training, the same in every log."""
    return "live-" + hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def is_ubi(path: Path | str, *, encoding: str | None = None) -> bool:
    """Whether the file starts as a UBI log does."""
    if not Path(path).is_file():  # A pipe can be read only once.
        return False
    with suppress(InputError):
        for _, record in islice(_records(Path(path), encoding), 20):
            if "user_query" in record or "action_name" in record:
                return True
    return False


def read_ubi(path: Path | str, *, encoding: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The queries, and a row for each result shown, as `read_live_log` gives them."""
    searches: dict[str, _Search] = defaultdict(_Search)
    left_out = Counter[str]()
    for line, record in _records(Path(path), encoding):
        try:
            _add(record, searches, left_out)
        except ValueError as error:
            raise InputError(f"{path}:{line}: {error}") from error
    # Some logs count positions from 0 and others from 1. In the first kind, the top result of every
    # search has position 0, so any 0 in the file shows which kind it is.
    positions = (p for s in searches.values() for p in (*s.shown.values(), *s.clicked.values()))
    first_position = 0 if 0 in positions else 1

    def pages() -> Iterator[Page]:
        for search in searches.values():
            if search.pages or search.shown or not search.text:
                left_out["response records"] += len(search.responses)
            ranks = _ranks(search, first_position)
            if not (search.text and ranks):
                left_out["searches without their text or results"] += bool(search.clicked or ranks)
                continue
            unplaced = {*search.shown, *search.clicked}.difference(ranks)
            left_out["results without a position"] += len(unplaced)
            shown = sorted(ranks, key=ranks.__getitem__)
            yield search.text, search.time, shown, sorted(ranks.values()), search.clicked

    queries, clicks = click_frames(pages())
    if clicks.empty:
        raise InputError(
            f"{path}: no search here has both its text and its results; log user_query, and "
            "impression events with positions or query_response_hit_ids"
        )
    if counts := [f"{what} ({count:,})" for what, count in (+left_out).most_common(8)]:
        log.warning("%s: left out: %s.", path, "; ".join(counts))
    return queries, clicks


def click_frames(pages: Iterable[Page]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The queries of any log, and a row for each result shown."""
    id_of = cache(logged_query_id)
    texts, times, lengths, shown, ranks, clicked = [], [], [], list[str](), list[int](), []
    for text, time, ids, places, opened in pages:
        texts.append(text)
        times.append(time)
        lengths.append(len(ids))
        clicked += [len(shown) + ids.index(one) for one in opened if one in ids]
        shown += ids
        ranks += places
    page = np.repeat(np.arange(len(lengths)), lengths)
    queries = pd.DataFrame({"query_id": list(map(id_of, texts)), "text": texts}, dtype="str")
    clicks = {
        "impression_id": pd.array(np.arange(1, len(lengths) + 1), "str").take(page),
        "query_id": queries["query_id"].array.take(page),
        "question_id": pd.array(shown, "str"),
        "rank": np.array(ranks, np.int64),
        "clicked": np.isin(np.arange(len(page)), clicked),
        "time": np.array(times, "datetime64[us]").astype("datetime64[ns]")[page],
    }
    queries = queries.drop_duplicates(ignore_index=True)
    return queries.assign(before=pd.Series(dtype="datetime64[ns]")), pd.DataFrame(clicks)


def _records(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each query or event with its line number."""
    # An id such as 1.10 must keep its spelling, so such numbers stay text.
    for records in json_lines(path, encoding, parse_float=str):
        for line, record in records.items():
            if isinstance(record.get("_source"), dict):
                yield line, record["_source"]
            elif set(record) not in _BULK_ACTIONS:
                yield line, record


def _add(record: dict[str, Any], searches: dict[str, _Search], left_out: Counter[str]) -> None:
    action = _text(record.get("action_name"), "action_name").lower()
    search_id = _text(record.get("query_id"), "query_id")
    is_query = not action and "user_query" in record
    is_response = any(name.startswith("query_response_") for name in record)
    if not action and ("event_attributes" in record or not (is_query or is_response)):
        raise ValueError(
            "this is no UBI record; give an event its action_name, and a query its user_query"
        )
    question = _attribute(record, "object", "object_id")
    kind = f"{action[:30]!r} events" if action else "queries" if is_query else "responses"
    if action not in ("", "impression", *_CLICKS):
        left_out[kind] += 1
    elif not search_id:
        left_out[f"{kind} without a query_id"] += 1
    elif action and not (question := _text(question, "object_id")):
        left_out[f"{kind} without an object"] += 1
    else:
        search = searches[search_id]
        text = plain_query(_text(record.get("user_query"), "user_query"))
        time = _time(_text(record.get("timestamp"), "timestamp"))
        search.text = text if is_query and text else search.text or text
        search.time = min(filter(None, (search.time, time)), default=None)
        if action:
            events = search.clicked if action in _CLICKS else search.shown
            if events.get(question) is None:
                events[question] = _position(record)
        elif hits := next((record[name] for name in _HIT_LISTS if record.get(name)), None):
            if not isinstance(hits, list):
                raise ValueError("query_response_hit_ids is not a list; write [id, id, ...]")
            page = time or datetime.max, [_text(hit, "a hit's id") for hit in hits]
            (search.pages if is_query else search.responses).append(page)


def _ranks(search: _Search, first_position: int) -> dict[str, int]:
    """What was seen: the impressions and clicks, or if no impression was logged, the hits."""
    pages = search.pages or ([] if search.shown else search.responses)
    hits = (hit for _, page in sorted(pages, key=lambda page: page[0]) for hit in page)
    listed = {question: rank for rank, question in enumerate(dict.fromkeys(hits), 1)}
    if not search.shown:
        return listed
    ranks = {}
    for question, position in (*search.clicked.items(), *search.shown.items()):
        if question in listed:
            ranks[question] = listed[question]
        elif position is not None:
            ranks[question] = position - first_position + 1
    return ranks


def _attribute(record: dict[str, Any], group: str, name: str) -> Any:
    """The value of `event_attributes.GROUP.NAME`. Some logs put it directly under `GROUP`."""
    attributes = record.get("event_attributes")
    value = attributes.get(group) if isinstance(attributes, dict) else None
    return value.get(name) if isinstance(value, dict) else value


def _position(record: dict[str, Any]) -> int | None:
    position = _attribute(record, "position", "ordinal")
    if isinstance(position, dict):  # As in the first versions of the format.
        position = position.get("index")
    digits = _text(position, "the position").removesuffix(".0")
    if digits and not (digits.isdecimal() and len(digits) < 7):
        raise ValueError(f"{digits[:20]!r} is not a position; count results from 0 or from 1")
    return int(digits) if digits else None


@lru_cache(maxsize=64)  # The events of one page often share their timestamp.
def _time(stamp: str) -> datetime | None:
    """The time in UTC. A time without a zone is assumed to be in UTC."""
    if not stamp:
        return None
    with suppress(ValueError, OverflowError, OSError):
        if stamp.replace(".", "", 1).isdecimal():  # Seconds or milliseconds since 1970.
            seconds = float(stamp)
            time = datetime.fromtimestamp(seconds / 1000 if seconds > 1e11 else seconds, UTC)
        else:
            time = datetime.fromisoformat(stamp)
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
        if 1990 < time.year < 2200:
            return time
    raise ValueError(f"{stamp[:40]!r} is not a timestamp; write it as 2024-12-10T09:30:00Z")


def _text(value: Any, name: str) -> str:
    if type(value) is str:  # JSON can hold a lone surrogate, and UTF-8 cannot.
        return (value if value.isascii() else value.encode(errors="replace").decode()).strip()
    if type(value) is bool or isinstance(value, (list, dict)):
        raise ValueError(f"{name} is neither text nor a number; give one value")
    return "" if value is None else str(value)
