"""Which rows of a site's table are not published, and so must never be indexed."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import IGNORE, PUBLISHED, UNPUBLISHED_NAME, Layout, bare_name
from ltr.data.questions import periods
from ltr.data.questions.periods import SHOWING
from ltr.data.questions.phrasings import Phrasings
from ltr.data.tables import dates, values
from ltr.data.tables.reader import Cells
from ltr.errors import InputError
from ltr.storage import Array

# What the cells say.
_UNPUBLISHED = re.compile(
    r"[非未不](?:公開|掲載|表示)|(?:公開|掲載|表示)\(?(?:前|終了|中止|不可|待ち|予定|予約|準備"
    r"|しない|申請|承認中|保留|取り?下|見送)"
    r"|下書|ドラフト|草稿|作成中|編集中|承認待|未承認|レビュー[中待]|削除|廃止|停止|アーカイブ"
    r"|ゴミ箱|無効|限定公開|会員限定|社内|庁内|内部|職員|draft|private|hidden|archived|deleted"
    r"|trash|internal|disabled|inactive|unlisted|scheduled|(?:un|non|not)[- _]?(?:publish|public)"
    r"|(?:in|pending)[- _]review|期限切れ|差し?戻|却下|expired|rejected"
)
_PUBLISHED = re.compile(
    r"(?:一般|全体|外部)?(?:公開|掲載|表示)(?:中|済み?|する|可)?|publish(?:ed)?|public|live|visible"
    r"|承認済み?|approved"
)
_IN_USE = re.compile(
    f"(?:{_PUBLISHED.pattern}|回答済み?|更新(?:済み?|あり)?|新着|new|updated"
    rf"|{'|'.join(values.STATUSES)})\s*(?:\(.*\))?"
)
_MARKED_TITLE = r"(?i)^[【\[(（](?:下書き|[非未]公開|draft)[】\])）]"
_YES = ("する", "可", "有効", "一般", "外部", "全体", "on", "ok", "active", "enabled", "show")
_NO = ("しない", "不可", "否", "off", "ng", "✕", "✗", "x", "pending", "future")

# What the columns are called.
_SUFFIX = "(?:フラグ|flag|flg|有無|可否|区分|設定|状態|状況|ステータス|範囲|status|state)?"
_SAYS_PUBLISHED = re.compile(
    rf"(?:is)?(?:{SHOWING}(?:[/・]?非{SHOWING})?|有効(?:[/・]無効)?"
    rf"|publish(?:ed)?|publication|public|visible|visibility|active|enabled){_SUFFIX}|poststatus"
)
_SAYS_UNPUBLISHED = re.compile(
    rf"(?:is)?(?:非{SHOWING}|下書き|削除|無効|draft|private|hidden|deleted?|archived){_SUFFIX}"
)
_STATUS = re.compile("ステータス|状態|状況|status|state")
_REMARKS = re.compile("備考|メモ|注記|区分|notes?|memo|remarks?")
_PROSE = ("title", "body", "best_answer")  # Under any name, these hold no marks.
_NEVER = np.datetime64("2099-01-01")  # People write such a day for a period that has no end.


class Publication:
    """Finds the withheld rows of a table, a batch at a time.

    In a column that marks some rows as published, a row without the mark is withheld. The marks
    may all be in other batches, so `all_marking` is asked for such columns when a batch has none.
    """

    def __init__(self, layout: Layout, all_marking: Callable[[], set[str]] = set) -> None:
        self._layout, self._all_marking = layout, all_marking
        self.marking: set[str] = set()  # The columns in which a mark has been seen.
        self._first_columns: dict[Path | str, set[str]] = {}  # Of each file, sheet or list.
        self._phrasings = Phrasings()
        # When a period of publication starts or is over, and the line of a row that has it.
        self.coming_changes: dict[str, int] = {}

    def withheld(self, cells: Cells) -> tuple[Cells, Array]:
        """`cells` without the columns that only say so, and whether each row is withheld."""
        columns, others = self._owners_columns(cells), dict(cells.others)
        self._first_columns.setdefault(cells.source, set(columns))
        self._phrasings.start_batch(cells)
        withheld = np.zeros(len(cells.lines), bool)

        def withhold(name: str, rows: Array, is_blank: Array) -> None:
            withheld[:] |= rows | self._phrasings.inherited(name, rows, is_blank)

        if (statuses := cells.columns.get("status")) is not None:
            withhold("our status", self._by_status("status", statuses), _is_blank(statuses))
        if "title" in cells.columns:
            titles = cells.parse("title", cells.columns["title"], values.label)
            is_marked = np.asarray(pc.match_substring_regex(titles, _MARKED_TITLE))
            withhold("our title", is_marked, ~is_marked)
        dated = {name: column for name, column in columns.items() if periods.is_period(name)}
        for name, column in columns.items():
            if (rows := self._by_marks(cells, name, column)) is not None:
                withhold(name, rows, _is_blank(column))
            if self._is_published_flag(name):
                dated[name] = periods.only_dates(column)
            is_only_a_mark = name in dated or _SAYS_UNPUBLISHED.fullmatch(bare_name(name))
            if is_only_a_mark and self._layout.wish_for(name) in (None, PUBLISHED):
                others.pop(name, None)
        # No time will publish the rows that are withheld so far, so their dates are not read.
        is_draft = withheld.copy()
        for name, column in dated.items():
            texts = pc.if_else(is_draft, "", cells.parse(name, column, values.label))
            withhold(f"{name}, as dates", self._by_period(cells, name, texts), _is_blank(column))
        return replace(cells, others=others), withheld

    def _owners_columns(self, cells: Cells) -> dict[str, Any]:
        """A column counts under the owner's name for it, even if it is also shown or mapped."""
        names = cells.their_names.items()
        mapped = {theirs: cells.columns[ours] for ours, theirs in names if ours not in _PROSE}
        columns = {**cells.others, **mapped}.items()
        return {name: column for name, column in columns if self._layout.wish_for(name) != IGNORE}

    def _is_published_flag(self, name: str) -> bool:
        is_named = self._layout.wish_for(name) == PUBLISHED
        return is_named or bool(_SAYS_PUBLISHED.fullmatch(bare_name(name)))

    def _by_marks(self, cells: Cells, name: str, column: Any) -> Array | None:
        """The rows that this column withholds at any time. None if it says nothing of that."""
        key = bare_name(name)
        if self._is_published_flag(name):
            return self._by_published_flag(cells, name, column)
        if _SAYS_UNPUBLISHED.fullmatch(key):
            return ~np.asarray(_flags(cells, name, column, yes_publishes=False).fill_null(True))
        if _STATUS.fullmatch(key):
            return self._by_status(key, column)
        if _REMARKS.fullmatch(key):
            return _cells_like(column, UNPUBLISHED_NAME.fullmatch)
        if key == "publishedat":  # Content management systems leave it empty in a draft.
            is_blank = _is_blank(cells.parse(name, column, values.label))
            return self._unmarked(key, is_blank, not is_blank.all())
        return None

    def _by_published_flag(self, cells: Cells, name: str, column: Any) -> Array:
        if name not in self._first_columns[cells.source]:  # Earlier rows went on as published.
            raise InputError(
                f"{cells.source}:{cells.lines[0]}: no row before this line has {name!r}, "
                "but later ones do; give it to the first row too, as true or false"
            )
        wish = self._layout.wish_for(name)
        # A column that the owner has another use for, as 掲載区分=category, may hold other words.
        has_other_use = wish not in (None, PUBLISHED)
        marks = _flags(cells, name, column, yes_publishes=True, allows_other_words=has_other_use)
        is_unclear, says_yes = np.asarray(marks.is_null()), np.asarray(marks.fill_null(False))
        has_marks = says_yes.any() if has_other_use else wish == PUBLISHED or not is_unclear.all()
        says_no: Array = ~(says_yes | is_unclear)
        return says_no | self._unmarked(bare_name(name), is_unclear, bool(has_marks))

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

    def _by_period(self, cells: Cells, name: str, texts: Any) -> Array:
        now = np.datetime64(dates.now())
        starts, ends = periods.starts_and_ends(cells, name, texts)
        for moments in (starts, ends):
            is_coming = (moments > now) & (moments < _NEVER)
            coming = moments[is_coming].astype(str).tolist()
            self.coming_changes.update(zip(coming, cells.lines[is_coming].tolist(), strict=True))
        return np.asarray((starts > now) | (ends <= now))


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


def _is_blank(column: Any) -> Array:
    return ~_cells_like(column, bool)


def says_unpublished(status: str) -> bool:
    return bool(_UNPUBLISHED.search(status.lower()))


def _flags(
    cells: Cells, name: str, column: Any, *, yes_publishes: bool, allows_other_words: bool = False
) -> Any:
    """Whether each cell says that its row is published. It is null where it says neither."""

    def is_published(word: str) -> bool | None:
        if _UNPUBLISHED.search(word):
            return False
        if _PUBLISHED.fullmatch(word):
            return True
        is_date = re.match(r"\d{4}\D\d", word)  # The day of publication, or of deletion.
        try:
            is_yes = word not in _NO and (bool(is_date) or word in _YES or values.yes(word))
        except ValueError as error:
            if allows_other_words:
                return None
            raise ValueError(
                "does not say whether the row is published; write 公開 or 非公開. To publish "
                f"every row, add --columns {name}={IGNORE}"
            ) from error
        return is_yes == yes_publishes

    return cells.parse(name, column, lambda c: values.each_distinct(c, is_published, pa.bool_()))
