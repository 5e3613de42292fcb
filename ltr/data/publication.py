"""Which rows of a site's table are not published, and so must never be indexed."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ltr.data import values
from ltr.data.layouts import IGNORE, PUBLISHED, Layout, name_key
from ltr.data.tables import Cells
from ltr.storage import Array

_UNPUBLISHED = re.compile(
    r"[非未不](?:公開|掲載|表示)|(?:公開|掲載|表示)(?:前|終了|停止|中止|不可|待ち|予定|予約|準備|しない)"
    r"|下書|ドラフト|草稿|作成中|編集中|承認待|未承認|レビュー[中待]|削除|廃止|アーカイブ|ゴミ箱|無効"
    r"|限定公開|会員限定|社内|庁内|内部|draft|private|hidden|archived|deleted|trash|internal|disabled"
    r"|inactive|unlisted|scheduled|(?:un|non|not)[- _]?(?:publish|public)|(?:in|pending)[- _]review"
)
_PUBLISHED = re.compile(
    r"(?:一般|全体|外部)?(?:公開|掲載|表示)(?:中|済み?|する|可)?|有効|可|する|on|ok"
    r"|publish(?:ed)?|public|live|visible|active|enabled|show"
)
_NO = ("しない", "不可", "否", "off", "ng", "✕", "✗", "x", "pending", "future")
_SUFFIX = "(?:フラグ|flag|flg|有無|可否|区分|設定|状態|状況|ステータス|範囲|status|state)?"
_SAYS_PUBLISHED = re.compile(
    rf"(?:is)?(?:(?:web|hp|ホームページ)?(?:公開|掲載|表示)(?:[/・]?非(?:公開|掲載|表示))?|有効(?:[/・]無効)?"
    rf"|publish(?:ed)?|publication|public|visible|visibility|active|enabled){_SUFFIX}|poststatus"
)
_SAYS_UNPUBLISHED = re.compile(
    rf"(?:is)?(?:非(?:公開|掲載|表示)|下書き|削除|無効|draft|private|hidden|deleted?|archived){_SUFFIX}"
)
_STATUS = re.compile("ステータス|状態|状況|status|state")


def find_unpublished(cells: Cells, layout: Layout) -> tuple[Cells, Array]:
    """Whether each row is withheld, and `cells` without the columns that only say so."""
    withheld, others = np.zeros(len(cells.lines), bool), dict(cells.others)
    statuses = [cells.columns["status"]] if "status" in cells.columns else []
    for name, column in cells.others.items():
        wish, key = layout.wish_for(name), name_key(name)
        if wish == PUBLISHED or (wish is None and _SAYS_PUBLISHED.fullmatch(key)):
            withheld |= _withheld_by(cells, name, others.pop(name), yes_publishes=True)
        elif wish is None and _SAYS_UNPUBLISHED.fullmatch(key):
            withheld |= _withheld_by(cells, name, others.pop(name), yes_publishes=False)
        elif wish is None and _STATUS.fullmatch(key):
            statuses.append(column)
    for column in statuses:
        marks = values.each_distinct(
            column, lambda word: bool(_UNPUBLISHED.search(word)), pa.bool_()
        )
        withheld |= np.asarray(marks.fill_null(False))
    return replace(cells, others=others), withheld


def _withheld_by(cells: Cells, name: str, column: Any, *, yes_publishes: bool) -> Array:
    def is_published(word: str) -> bool:
        if _UNPUBLISHED.search(word):
            return False
        if _PUBLISHED.fullmatch(word) and word not in ("する", "on", "ok", "可"):
            return True
        is_date = re.match(r"\d{4}\D\d", word)  # The day of publication, or of deletion.
        try:
            is_yes = word not in _NO and bool(
                is_date or _PUBLISHED.fullmatch(word) or values.yes(word)
            )
        except ValueError as error:
            raise ValueError(
                "does not say whether the row is published; write 公開 or 非公開, or add "
                f"--columns {name}={IGNORE}"
            ) from error
        return is_yes == yes_publishes

    published = cells.parse(
        name, column, lambda c: values.each_distinct(c, is_published, pa.bool_())
    )
    # Where some rows are marked as published, a row without the mark is not.
    blank_is_published = not yes_publishes or published.null_count == len(published)
    return ~np.asarray(published.fill_null(blank_is_published))
