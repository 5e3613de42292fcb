"""Which rows of a site's table are not published, and so must never be indexed."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data import dates, values
from ltr.data.layouts import IGNORE, PUBLISHED, UNPUBLISHED_NAME, Layout, bare_name
from ltr.data.tables import Cells
from ltr.storage import Array

# What the cells say.
_UNPUBLISHED = re.compile(
    r"[非未不](?:公開|掲載|表示)|(?:公開|掲載|表示)(?:前|終了|中止|不可|待ち|予定|予約|準備|しない)"
    r"|下書|ドラフト|草稿|作成中|編集中|承認待|未承認|レビュー[中待]|削除|廃止|停止|アーカイブ"
    r"|ゴミ箱|無効|限定公開|会員限定|社内|庁内|内部|職員|draft|private|hidden|archived|deleted"
    r"|trash|internal|disabled|inactive|unlisted|scheduled|(?:un|non|not)[- _]?(?:publish|public)"
    r"|(?:in|pending)[- _]review"
)
_PUBLISHED = re.compile(
    r"(?:一般|全体|外部)?(?:公開|掲載|表示)(?:中|済み?|する|可)?|publish(?:ed)?|public|live|visible"
)
_IN_USE = re.compile(
    f"{_PUBLISHED.pattern}|回答済|更新|新着|new|updated|{'|'.join(values.STATUSES)}"
)
_MARKED_TITLE = r"(?i)^[【\[(（](?:下書き|[非未]公開|draft)[】\])）]"
_YES = ("する", "可", "有効", "一般", "外部", "全体", "on", "ok", "active", "enabled", "show")
_NO = ("しない", "不可", "否", "off", "ng", "✕", "✗", "x", "pending", "future")

# What the columns are called.
_SHOWING = "(?:公開|掲載|表示)"
_SUFFIX = "(?:フラグ|flag|flg|有無|可否|区分|設定|状態|状況|ステータス|範囲|status|state)?"
_SAYS_PUBLISHED = re.compile(
    rf"(?:is)?(?:(?:web|hp|ホームページ)?{_SHOWING}(?:[/・]?非{_SHOWING})?|有効(?:[/・]無効)?"
    rf"|publish(?:ed)?|publication|public|visible|visibility|active|enabled){_SUFFIX}|poststatus"
)
_SAYS_UNPUBLISHED = re.compile(
    rf"(?:is)?(?:非{_SHOWING}|下書き|削除|無効|draft|private|hidden|deleted?|archived){_SUFFIX}"
)
_STATUS = re.compile("ステータス|状態|状況|status|state")
_REMARKS = re.compile("備考|メモ|注記|区分|notes?|memo|remarks?")
_FIRST_DAY = re.compile(f"{_SHOWING}(?:開始|予定)日時?|publish(?:from|start)")
_LAST_DAY = re.compile(f"{_SHOWING}(?:終了|期限)(?:日時?)?|publish(?:until|end)")


def find_unpublished(cells: Cells, layout: Layout) -> tuple[Cells, Array, set[str]]:
    """`cells` without the columns that only say so, and whether each row is withheld.

    The last result has the coming days on which a row's period of publication starts or is over.
    """
    today, changes = np.datetime64(dates.today()), set[str]()
    withheld, others = np.zeros(len(cells.lines), bool), dict(cells.others)
    if "status" in cells.columns:
        withheld |= _by_status(cells.columns["status"])
    if "title" in cells.columns:
        titles = cells.parse("title", cells.columns["title"], values.label)
        withheld |= np.asarray(pc.match_substring_regex(titles, _MARKED_TITLE))
    for name, column in cells.others.items():
        wish, key = layout.wish_for(name), bare_name(name)
        if wish not in (None, PUBLISHED):
            continue
        if wish == PUBLISHED or _SAYS_PUBLISHED.fullmatch(key):
            withheld |= _by_flag(cells, name, others.pop(name), yes_publishes=True)
        elif _SAYS_UNPUBLISHED.fullmatch(key):
            withheld |= _by_flag(cells, name, others.pop(name), yes_publishes=False)
        elif _STATUS.fullmatch(key):
            withheld |= _by_status(column)
        elif _REMARKS.fullmatch(key):
            withheld |= _cells_like(column, UNPUBLISHED_NAME.fullmatch)
        elif _FIRST_DAY.fullmatch(key) or _LAST_DAY.fullmatch(key):
            days = cells.parse(name, others.pop(name), _day_or_never).astype("M8[D]")
            is_first = bool(_FIRST_DAY.fullmatch(key))
            days = days if is_first else days + 1
            withheld |= days > today if is_first else days <= today
            changes.update(days[days > today].astype(str).tolist())
    return replace(cells, others=others), withheld, changes


def _cells_like(column: Any, is_like: Any) -> Array:
    marks = values.each_distinct(column, lambda word: bool(is_like(word)), pa.bool_())
    return np.asarray(marks.fill_null(False))


def says_unpublished(status: str) -> bool:
    return bool(_UNPUBLISHED.search(status.lower()))


def _by_status(column: Any) -> Array:
    """Where the status says that some rows are published, an unknown word says that one is not."""
    withheld = _cells_like(column, says_unpublished)
    if _cells_like(column, _PUBLISHED.fullmatch).any():
        withheld = withheld | _cells_like(column, lambda word: not _IN_USE.match(word))
    return withheld


def _by_flag(cells: Cells, name: str, column: Any, *, yes_publishes: bool) -> Array:
    def is_published(word: str) -> bool:
        if _UNPUBLISHED.search(word):
            return False
        if _PUBLISHED.fullmatch(word):
            return True
        is_date = re.match(r"\d{4}\D\d", word)  # The day of publication, or of deletion.
        try:
            is_yes = word not in _NO and (bool(is_date) or word in _YES or values.yes(word))
        except ValueError as error:
            raise ValueError(
                "does not say whether the row is published; write 公開 or 非公開. To publish "
                f"every row, add --columns {name}={IGNORE}"
            ) from error
        return is_yes == yes_publishes

    marks = cells.parse(name, column, lambda c: values.each_distinct(c, is_published, pa.bool_()))
    # Where some rows are marked as published, a row without the mark is not.
    blank_is_published = not yes_publishes or marks.null_count == len(marks)
    return ~np.asarray(marks.fill_null(blank_is_published))


def _day_or_never(column: Any) -> Array:
    """Databases write the year 9999 for a period that has no end."""
    texts = [re.sub(r"^(9999|無期限).*", "", text) for text in values.label(column).to_pylist()]
    return np.asarray(dates.date(pa.array(texts, values.TEXT)).to_numpy(zero_copy_only=False))
