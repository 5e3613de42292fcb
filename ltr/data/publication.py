"""Which rows of a site's table are not published, and so must never be indexed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data import dates, values
from ltr.data.layouts import IGNORE, PUBLISHED, UNPUBLISHED_NAME, Layout, bare_name
from ltr.data.tables import Cells
from ltr.errors import InputError
from ltr.storage import Array

# What the cells say.
_UNPUBLISHED = re.compile(
    r"[非未不](?:公開|掲載|表示)|(?:公開|掲載|表示)\(?(?:前|終了|中止|不可|待ち|予定|予約|準備"
    r"|しない|申請|承認中|保留|取り?下|見送)"
    r"|下書|ドラフト|草稿|作成中|編集中|承認待|未承認|レビュー[中待]|削除|廃止|停止|アーカイブ"
    r"|ゴミ箱|無効|限定公開|会員限定|社内|庁内|内部|職員|draft|private|hidden|archived|deleted"
    r"|trash|internal|disabled|inactive|unlisted|scheduled|(?:un|non|not)[- _]?(?:publish|public)"
    r"|(?:in|pending)[- _]review"
)
_PUBLISHED = re.compile(
    r"(?:一般|全体|外部)?(?:公開|掲載|表示)(?:中|済み?|する|可)?|publish(?:ed)?|public|live|visible"
)
_IN_USE = re.compile(
    f"(?:{_PUBLISHED.pattern}|回答済み?|更新(?:済み?|あり)?|新着|new|updated"
    rf"|{'|'.join(values.STATUSES)})\s*(?:\(.*\))?"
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
_START = re.compile(
    f"{_SHOWING}(?:開始|予定|予約)?(?:日時?|年月日)|{_SHOWING}開始|publish(?:from|start)"
    "|(?:publish(?:ed)?|publication)(?:at|on|date|time)|datepublished"
)
_END = re.compile(f"{_SHOWING}(?:終了|期限)(?:日時?)?|publish(?:until|end)")
_PROSE = ("title", "body", "best_answer")  # Under any name, these hold no marks.
_NEVER = np.datetime64("2099-01-01")  # People write such a day for a period that has no end.
# Databases write the year 9999 for never, and people write 24:00 for the end of a day.
_TIMES_AS_MEANT = {"^9999.*": "2200-01-01", "^無期限.*": "", " 24:00.*": " 23:59:59"}


class Publication:
    """Finds the withheld rows of a table, a batch at a time.

    In a column that marks some rows as published, a row without the mark is withheld. The marks
    may all be in other batches, so `all_marking` is asked for such columns when a batch has none.
    """

    def __init__(self, layout: Layout, all_marking: Callable[[], set[str]] = set) -> None:
        self._layout, self._all_marking = layout, all_marking
        self.marking: set[str] = set()  # The columns in which a mark has been seen.
        self._first_columns: dict[Path | str, set[str]] = {}  # Of each file, sheet or list.
        # When a period of publication starts or is over, and the line of a row that has it.
        self.coming_changes: dict[str, int] = {}

    def withheld(self, cells: Cells) -> tuple[Cells, Array]:
        """`cells` without the columns that only say so, and whether each row is withheld.

        A column counts under the owner's name for it, even if it is also shown or mapped.
        """
        withheld, only_marks = np.zeros(len(cells.lines), bool), set[str]()
        periods: list[tuple[Array, bool]] = []
        mapped = {
            theirs: cells.columns[ours]
            for ours, theirs in cells.their_names.items()
            if ours not in _PROSE
        }
        first_columns = self._first_columns.setdefault(cells.source, {*cells.others, *mapped})
        if "status" in cells.columns:
            withheld |= self._by_status("status", cells.columns["status"])
        if "title" in cells.columns:
            titles = cells.parse("title", cells.columns["title"], values.label)
            withheld |= np.asarray(pc.match_substring_regex(titles, _MARKED_TITLE))
        for name, column in {**cells.others, **mapped}.items():
            wish, key = self._layout.wish_for(name), bare_name(name)
            if wish == IGNORE:
                continue
            if wish == PUBLISHED or _SAYS_PUBLISHED.fullmatch(key):
                if name not in first_columns:  # The earlier rows have gone on as published.
                    raise InputError(
                        f"{cells.source}:{cells.lines[0]}: no row before this line has {name!r}, "
                        "but later ones do; give it to the first row too, as true or false"
                    )
                marks = _flags(cells, name, column, yes_publishes=True)
                is_blank = np.asarray(marks.is_null())
                has_marks = wish == PUBLISHED or not is_blank.all()
                withheld |= ~np.asarray(marks.fill_null(True))
                withheld |= self._unmarked(key, is_blank, has_marks)
                periods.append((_moments(cells, name, _only_dates(column)), True))
            elif _SAYS_UNPUBLISHED.fullmatch(key):
                marks = _flags(cells, name, column, yes_publishes=False)
                withheld |= ~np.asarray(marks.fill_null(True))
            elif _START.fullmatch(key):
                periods.append((_moments(cells, name, column), True))
            elif _END.fullmatch(key):
                is_last_day = not key.endswith("日時")
                periods.append((_moments(cells, name, column, is_last_day=is_last_day), False))
            else:
                withheld |= self._by_words(key, column)
                continue
            if wish in (None, PUBLISHED):
                only_marks.add(name)
        rest = np.flatnonzero(~withheld)  # No time will publish the others.
        for moments, is_start in periods:
            withheld[rest] |= self._by_period(moments[rest], cells.lines[rest], is_start)
        others = {name: column for name, column in cells.others.items() if name not in only_marks}
        return replace(cells, others=others), withheld

    def _by_words(self, key: str, column: Any) -> Array:
        if _STATUS.fullmatch(key):
            return self._by_status(key, column)
        if _REMARKS.fullmatch(key):
            return _cells_like(column, UNPUBLISHED_NAME.fullmatch)
        return np.zeros(len(column), bool)

    def _by_status(self, key: str, column: Any) -> Array:
        is_unknown = _cells_like(column, lambda word: not _IN_USE.fullmatch(word))
        has_marks = bool(_cells_like(column, _PUBLISHED.fullmatch).any())
        is_withheld = _cells_like(column, says_unpublished)
        return is_withheld | self._unmarked(key, is_unknown & ~is_withheld, has_marks)

    def _unmarked(self, key: str, is_unclear: Array, has_marks: bool) -> Array:
        """The unclear rows, if any row of the table is marked in this column."""
        if has_marks:
            self.marking.add(key)
        is_marking = key in self.marking or (is_unclear.any() and key in self._all_marking())
        return is_unclear & is_marking

    def _by_period(self, moments: Array, lines: Array, is_start: bool) -> Array:
        now = np.datetime64(dates.now())
        is_coming = (moments > now) & (moments < _NEVER)
        coming = moments[is_coming].astype(str).tolist()
        self.coming_changes.update(zip(coming, lines[is_coming].tolist(), strict=True))
        return moments > now if is_start else moments <= now


def marking_columns(batches: Iterable[Cells], layout: Layout) -> set[str]:
    """The columns that mark any row of a table as published."""
    publication = Publication(layout)
    for cells in batches:
        publication.withheld(cells)
    return publication.marking


def require_named_mark(cells: Cells, layout: Layout) -> None:
    """Without the column that the owner has named as the mark, every row would be published."""
    named = [theirs for theirs, ours in layout.renamed.items() if ours == PUBLISHED]
    if named and not any(layout.wish_for(name) == PUBLISHED for name in cells.others):
        raise InputError(
            f"{cells.source}: there is no column {named[0]} to say which rows are published; name "
            f"it with --columns NAME={PUBLISHED}, or publish all with --columns {named[0]}={IGNORE}"
        )


def _cells_like(column: Any, is_like: Any) -> Array:
    marks = values.each_distinct(column, lambda word: bool(is_like(word)), pa.bool_())
    return np.asarray(marks.fill_null(False))


def says_unpublished(status: str) -> bool:
    return bool(_UNPUBLISHED.search(status.lower()))


def _flags(cells: Cells, name: str, column: Any, *, yes_publishes: bool) -> Any:
    """Whether each cell says that its row is published. It is null for an empty cell."""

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

    return cells.parse(name, column, lambda c: values.each_distinct(c, is_published, pa.bool_()))


def _only_dates(marks: Any) -> Any:
    """The marks that give the day of publication instead of a yes. The others are empty."""
    texts = values.label(marks)
    return pc.if_else(pc.match_substring_regex(texts, r"^\d{4}\D\d+\D\d"), texts, "")


def _moments(cells: Cells, name: str, column: Any, *, is_last_day: bool = False) -> Array:
    """When periods start or end, by this machine's clock. A last day counts whole."""

    def parse(column: Any) -> Array:
        texts = values.label(column)
        for written, meant in _TIMES_AS_MEANT.items():
            texts = pc.replace_substring_regex(texts, written, meant)
        moments = np.array(dates.date(texts), "M8[s]")
        if is_last_day:
            moments += (moments == moments.astype("M8[D]")) * np.timedelta64(1, "D")
        moments += np.array(dates.shifts_to_local_time(texts))
        return moments

    try:
        return np.asarray(cells.parse(name, column, parse))
    except InputError as error:
        raise InputError(f"{error}. To leave it out, add --columns {name}={IGNORE}") from error
