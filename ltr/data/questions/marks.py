"""What a column says of each row's publication, once it is settled how to read that column."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import IGNORE, PUBLISHED_FROM, PUBLISHED_UNTIL, bare_name, name_key
from ltr.data.tables import values
from ltr.data.tables.reader import Cells
from ltr.data.tables.values import spelling
from ltr.errors import InputError
from ltr.storage import Array

# The kinds of mark. A row is published if its cell is:
ONLY = "only"  # one of the mark's values;
EXCEPT = "except"  # none of them;
YES, NO = "yes", "no"  # a yes, or else a no or a blank;
PERIOD = "period"  # a period that holds today, whose ends the column's name explains.
DATED = (PERIOD, PUBLISHED_FROM, PUBLISHED_UNTIL)

# Such a cell raises the question of what its column means.
SUGGESTIVE_CELL = (
    "(?:^|[^報])公開|[非未不](?:掲載|表示)|掲載(?:中|前|終了|停止|不可|しない)|表示しない|下書|ドラフト|草稿|承認|却下|差し?戻|保留"
    "|作成中|編集中|確認中|準備中|レビュー[中待]|削除|廃止|停止|終了$|無効|アーカイブ|ゴミ箱|期限切れ|旧版|限定$"
    "|[社庁][内外]|内部(?:用|向|資料|$)|(?:職員|会員|管理者|関係者|スタッフ)(?:向|専?用|のみ|$)|部外秘|機密|スパム|通報"
    r"|\b(?:(?:un)?publish(?:ed)?|public|draft|private|hidden|archived?|deleted|removed|trash|spam"
    r"|internal|disabled|inactive|unlisted|scheduled|pending|expired|rejected|flagged|obsolete"
    r"|deprecated|confidential|staff|only|(?:un)?approved|review)\b"
)
LONGEST_MARK = 30

_YES = re.compile(
    "[●◎✔☑]|する|可|有効|on|ok|active|enabled|show|visible|live|public|publish(?:ed)?|approved|承認済み?"
    "|一般|外部|全体|(?:一般|全体|外部)?(?:公開|掲載|表示)(?:中|済み?|する|可)?"
)
_NO = re.compile("|-|なし|null|しない|不可|否|off|ng|[✕✗x]|非公開|下書き")

# The documented date columns. Unlike an end, a withdrawal does not wait for its day to pass.
_SHOWING = "(?:web|hp|ホームページ)?(?:公開|掲載|表示)"
_DAY = "(?:予定|予約)?(?:日時?|年月日)"
_START = (
    f"{_SHOWING}(?:期間|{_DAY}|(?:期間)?開始(?:{_DAY})?)|publish(?:from|start)|datepublished"
    "|(?:publish(?:ed)?|publication)(?:start)?(?:at|on|date|time)"
)
_END = f"{_SHOWING}(?:期間)?(?:終了|期限)(?:{_DAY})?|publish(?:until|end)(?:at|date)?"
_WITHDRAWAL = f"(?:非公開|公開停止|削除){_DAY}|(?:deleted|unpublish(?:ed)?|expires?)(?:at|on|date)"
# What their cells may say, and what that means. Databases write the year 9999 for never.
_AS_MEANT = {
    "^(9999|未定|調整中).*": "2200-01-01",
    "^(無期限|期限なし|即時|随時|常時|通年).*|^0$": "",
    " 24:00.*": " 23:59:59",
}
_TO = r"\s*[～〜~]\s*"
_AS_START = {f"{_TO}.*": "", r"^(\d{4}年\d\d?月)$": r"\11日"}
_AS_END = {f".*{_TO}": ""}


class Mark(NamedTuple):
    """How a column decides which rows are published. The index remembers it."""

    kind: str
    words: Sequence[str] = ()  # As `spelling` gives them.
    is_required: bool = True  # Whether a table that lacks the column is refused.

    def publishes(self, word: str) -> bool:
        if self.kind in (YES, NO):
            return yes_or_no(word) is (self.kind == YES)
        status = values.STATUSES.get  # 解決済み and solved are one value.
        is_named = status(word, word) in (status(each, each) for each in self.words)
        return is_named == (self.kind == ONLY)


def is_suggestive(word: str) -> bool:
    return len(word) <= LONGEST_MARK and bool(re.search(SUGGESTIVE_CELL, word, re.ASCII))


def yes_or_no(word: str) -> bool | None:
    """A blank is a no. None stands for a word that is neither."""
    try:
        return bool(_YES.fullmatch(word)) or (not _NO.fullmatch(word) and values.yes(word))
    except ValueError:
        return None


def rows_where(texts: Any, is_chosen: Callable[[str], bool]) -> Array:
    """Whether the spelling of each cell `is_chosen`, which is asked once for equal cells."""
    encoded = pc.dictionary_encode(texts)
    chosen = [is_chosen(spelling(cell)) for cell in encoded.dictionary.to_pylist()]
    return np.asarray(pa.array(chosen, pa.bool_()).take(encoded.indices))


def is_period(name: str) -> bool:
    return bool(re.fullmatch(f"{_START}|{_END}|{_WITHDRAWAL}", _key(name)))


def starts_and_ends(cells: Cells, name: str, texts: Any, kind: str) -> tuple[Array, Array]:
    """Each row's times by the local clock, or NaT. A cell may give both: 2030/4/1～2030/5/1."""
    key = _key(name)
    is_named_end = kind == PERIOD and bool(re.fullmatch(f"{_END}|{_WITHDRAWAL}", key))
    is_end = is_named_end or kind == PUBLISHED_UNTIL
    if key == "publishedat":  # Content management systems leave it empty in a draft.
        texts = pc.if_else(rows_where(texts, lambda word: yes_or_no(word) is False), "9999", texts)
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


def _key(name: str) -> str:
    """In 公開期間（終了）, the brackets hold more than a remark."""
    return bare_name(re.sub(r"[(\[【]((?:開始|終了)日?時?)[)\]】]", r"\1", name_key(name)))


def _moments(texts: Any, rewrites: dict[str, str], is_last_day: bool) -> Array:
    for written, meant in {**rewrites, **_AS_MEANT}.items():
        texts = pc.replace_substring_regex(texts, written, meant)
    moments = np.array(values.date(texts), "M8[s]")
    if is_last_day:  # A day without a time counts whole.
        moments += (moments == moments.astype("M8[D]")) * np.timedelta64(1, "D")
    moments += np.array(values.shifts_to_local_time(texts))
    return moments
