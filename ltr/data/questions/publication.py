"""Which rows of a site's table are published. Where that is not certain, the owner is asked.

A first pass over the table finds the columns that may be marks. Each must be certain, answered
for with `--columns`, or remembered from an earlier reading. The word lists here only raise the
question.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import (
    IGNORE,
    PUBLISHED,
    PUBLISHED_FROM,
    PUBLISHED_UNTIL,
    THE_REST,
    WITHHOLDING_WORD,
    Layout,
    bare_name,
    name_key,
)
from ltr.data.questions import marks
from ltr.data.questions.marks import Mark, rows_where, yes_or_no
from ltr.data.tables import values
from ltr.data.tables.reader import Cells
from ltr.data.tables.values import spelling
from ltr.errors import InputError
from ltr.storage import Array

# The few names and values that are certain.
_STATUS_NAMES = ("ステータス", "状態", "公開状態", "公開ステータス", "status", "公開")
_PUBLIC = ["公開", "published", *values.STATUSES]
_NOT_PUBLIC = ["非公開", "下書き", "draft", "private"]
_FLAG_NAMES = dict.fromkeys(("公開", "published"), marks.YES) | dict.fromkeys(_NOT_PUBLIC, marks.NO)
_DRAFT_TITLE = r"(?i)^[【\[(（](?:下書き|[非未]公開|draft)[】\])）]"
# Departments, languages, slugs and addresses are no marks. Each name has the form of its values.
_ORDINARY = {
    "(?:担当|所[管属])(?:課|係|部[署門]?|窓口)?名?|部[署門]名?|お?問い?合わ?せ先": (
        r".+(?:[課係部室局所館班]|センター|委員会|グループ|チーム|担当)[\d\s()-]*"
    ),
    "lang(?:uage)?|locale|言語": "(?:ja|en|zh|ko)(?:[-_]..)?|japanese|english|日本語|英語",
    "slug": "[a-z0-9%]+(?:[-_][a-z0-9%]+)*",
    ".*(?:url|link|リンク先?|ページ|mail|メール|tel|phone|電話|番号|連絡先)": (
        r"https?://\S+|\S+@\S+|0\d+-\d+-\d+"
    ),
}
# Such a column describes the question, so its cells are judged as a category's are.
_DESCRIPTIVE_NAME = (
    "(?:作成|更新|登録|回答)者名?|.*(?:担当|部署|所管).*|.*(?:タイトル|製品|商品|法令|時間|方法)名?|要約|概要|必要.*"
    "|予約|手数料|費用|料金|優先度|重要度|難易度|言語|author|owner|assignee|(?:creat|edit|updat|modifi)edby"
    "|.*(?:title|description|summary)|department|product|priority|icon|lang(?:uage)?"
)
_REMARK_NAME = ".*(?:備考|メモ|コメント|注記|補足|特記|note|memo|comment|remark).*"

_DEADLINE_NAME = (
    "期限|期日|終了|締め?切|失効|まで|最終日|取り?下"
    "|expir|deadline|until|sunset|retire|valid(?:to|thr)|end(?:date|at)"
)
_STATUS_NAME = (
    "ステータス|状態|状況|進捗|公開|開示|掲載|配信|表示(?!名)|承認|決裁|審査|下書|削除|除外|取消|廃止|[有無]効"
    "|フラグ|対象(?:者|外|ユーザ|読者|区分|$)|範囲|権限|限定|[機秘]密|セキュリティ|パスワード|閲覧(?!数)"
    "|[社庁]内(?!メモ|備考)|開始日|解禁|適用期間|status|state(?!ment)|stage|lifecycle|workflow|publi[sc]"
    "|private|draft|hid[de]|visib|^show|delet|^del$|remov|trash|archiv|approv|moderat|active|embargo"
    "|live$|[ns]abled|^valid|audience|scope|roles?$|internal|permission|access|segment|restrict"
    "|sensitiv|protected|password|confidential|spam|fla?g"
)
# A name that ends like this is of an address, an order or a count, as are 公開URL and 掲載順.
_MEASURE_NAME = "url|リンク先?|順[序位]?|[件回]数|優先度|(?<!ac)count"
# These only choose the value in the example that a message gives.
_WITHHOLDING_NAME = (
    "削除|除外|取消|廃止|無効|下書|^[非未]|^(?:is)?del|trash|draft|hid[de]|private|archiv"
)
_PUBLISHING_NAME = "公開|掲載|表示|承認|有効|publi[sc]|visib|active|enabled|approv"

# These words are also ordinary topics, as in 退会・削除, so they count only where they stand alone.
_LONE_WORD = (
    "削除|廃止|保留|内部|ゴミ箱|テスト|旧(?:faq|版)|仮|没|ボツ|要(?:確認|修正)|使用しない"
    "|private|hidden|hide|deleted?|archive|wip|test|old"
)
_SUGGESTIVE_IN_USE = rf"^(?:{_LONE_WORD})$|(?:^|\PL)(?:{WITHHOLDING_WORD}|wip)(?:$|\PL)"
# In an unused column, these short cells raise the question too: a no, unfinished work, the staff.
_SUGGESTIVE_UNUSED = (
    f"{marks.SUGGESTIVE_CELL}|{_SUGGESTIVE_IN_USE}|未(?:着手|確認|完|作成)|要(?:修正|確認|差)|古い|記入例"
    r"|イントラ|[者員店様]のみ|従業員$|内部\)|ダミー|テスト(?:用|データ)|秘$"
    "|on hold|outdated|embargo|approval|not ready|no longer|^remove"
    "|^(?:[×✕✗☓❌]|ng|未|否|旧|不可|不要|不採用|見送り|抹消|対応中|取り?(?:下げ?|消し?|[や止]め)|社員)$"
)
# So does a remark of any length that forbids showing or using something.
_FORBIDDING = (
    "(?:公開|掲載|表示|使用|案内|口外)[はを]?(?:しな|せず|不[可要]|禁止|ng|ＮＧ|見送|見合|控え)|(?:載せ|見せ|出さ|使わ)(?:ない|ず)"
    "|削除して|[非未]公開|[社部]外秘|(?:do not|don't) (?:publish|post|show|use|share|display)"
    r"|\bnot for\b|\boff the (?:web)?site"
)
# A column of a few choices is a status if one has the grammar of a state, whatever its verb is:
# not yet done, being done, awaited, done, or meant for somebody.
_STATE = (
    r"未(?!就学|成年)\w{1,5}|\w*[^\W前]中|\w*(?:待ち?|済み?|完了|休止|しない|向け|本番)|\w{2,}(?<![費利採使雇])用"
    r"|(?!advanced)[a-z]{3,}ed|(?:not|needs?) .+|in progress|to ?do|done|tbd|withdrawn|secret"
    r"|everyone|employees|agents|admins|intranet|staging|noindex"
)
_NO_CHOICE = r"|\d[\d\W年月日円tz]*|https?://\S+|\S+@\S+|\S+\.(?:pdf|png|jpe?g|docx?|xlsx?)"
_MOST_CHOICES = 8
# Such a word that symbols set off from a title or an answer is a cell of a column of its own.
TITLE_FLAG = "title_flag"
_OPEN, _CLOSE = r"[【\[(（〔<＜《※★☆■●◆*]", r"[】\])）〕>＞》※★☆■●◆*]"
_BREAK, _WORD = "(?:[:：_＿|｜]| [-–—] )", rf"\s*(?:{WITHHOLDING_WORD}|private|{_FORBIDDING})\s*"
_ENCLOSED = rf"(?<!{_OPEN}){_OPEN}+(?:{_WORD}|{_LONE_WORD}){_CLOSE}+"
_FIRST_LABEL = rf"(?i){_ENCLOSED}|{_OPEN}{_WORD}\s|{_WORD}(?:{_BREAK}|$)"
_LAST_LABEL = f"(?i)(?:{_ENCLOSED}|(?:{_OPEN}|{_BREAK}){_WORD})$"
_DAY = r"^(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月]\d"
# In an option, these would end a name or a value. Their wide forms match them, and do not.
_WIDE = str.maketrans(",=|", "，＝｜")
_MOST_VALUES = 30  # More than the certain ones, and enough to show.
_NEVER = np.datetime64("2099-01-01")  # People write such a day for a period that has no end.
_PROSE = ("question_id", "title", "body", "best_answer", "answers")  # These hold no marks.


@dataclass
class Column:
    """What the first pass has seen of a column."""

    name: str
    is_used: bool
    sources: set[Path | str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)  # Of its first values, as written.
    hints: dict[str, None] = field(default_factory=dict)  # Its first suggestive cells.
    rows: int = 0

    def see(self, texts: Any) -> None:
        distinct, counts = pc.value_counts(texts).flatten()
        first = (array[:_MOST_VALUES].to_pylist() for array in (distinct, counts))
        for text, count in zip(*first, strict=True):
            if text in self.counts or len(self.counts) < _MOST_VALUES:
                self.counts[text] += count
        self.rows += len(texts)
        if distinct[:2].to_pylist() == [""]:  # This saves compiling the patterns below.
            return
        short = distinct.filter(pc.less_equal(pc.utf8_length(distinct), marks.LONGEST_MARK))
        spelt = pc.utf8_lower(pc.utf8_normalize(short, "NFKC"))
        if self.is_used or re.fullmatch(_DESCRIPTIVE_NAME, bare_name(self.name)):
            hints = short.filter(pc.match_substring_regex(spelt, _SUGGESTIVE_IN_USE))
        else:
            hints = short.filter(pc.match_substring_regex(spelt, _SUGGESTIVE_UNUSED))
            remarks = distinct.filter(pc.match_substring_regex(distinct, f"(?i){_FORBIDDING}"))
            hints = pa.concat_arrays([hints, remarks, short.filter(_is_coming_day(spelt))])
        self.hints |= dict.fromkeys(hints[: max(0, _MOST_VALUES - len(self.hints))].to_pylist())

    @property
    def words(self) -> set[str]:
        return set(map(spelling, self.counts))

    @property
    def is_ordinary(self) -> bool:
        forms = [
            form for name, form in _ORDINARY.items() if re.fullmatch(name, bare_name(self.name))
        ]
        words = self.words - {""} | set(map(spelling, self.hints))
        if self.name == TITLE_FLAG:
            return not words
        is_sparse = self.is_flag and "" in self.words  # The blank may be the mark.
        return not is_sparse and any(all(re.fullmatch(f, word) for word in words) for f in forms)

    @property
    def is_flag(self) -> bool:
        """Two values that repeat. A blank counts as one."""
        return len(self.words) == 2 and self.rows > 2

    @property
    def is_suggestive(self) -> bool:
        """Whether its name or a cell suggests a status, a deletion, an audience or a deadline."""
        key = re.sub(f".*(?:{_MEASURE_NAME})$", "", name_key(self.name))
        return bool(self.hints or re.search(f"{_STATUS_NAME}|{_DEADLINE_NAME}", key))

    @property
    def holds_states(self) -> bool:
        """Whether it is a short list of choices, as a status is.

        Either one choice is a state or a yes, or two rows in three have the same choice, which
        makes the other rows exceptions. Numbers, dates and addresses are no choices.
        """
        choices = [word for word in self.words if not re.fullmatch(_NO_CHOICE, word)]
        is_text = re.fullmatch(f"{_DESCRIPTIVE_NAME}|{_REMARK_NAME}", bare_name(self.name))
        if is_text or not choices or not 1 < len(self.words) <= _MOST_CHOICES:
            return False
        is_lopsided = 3 * max(self.counts.values()) >= 2 * self.rows
        return is_lopsided or any(re.fullmatch(_STATE, word) or yes_or_no(word) for word in choices)

    def described(self) -> str:
        commonest = (cell for cell, _ in self.counts.most_common(_MOST_CHOICES))
        cells = [*dict.fromkeys([*commonest, *[*self.hints][:3]])]
        shown = [repr(cell[: marks.LONGEST_MARK]) if cell else "blank" for cell in cells]
        shown += ["…"] * (len(self.counts) > len(cells))
        return f"the column {self.name} ({', '.join(shown)})"

    def example(self, is_partial: bool) -> str:
        """An answer to copy. It should not publish the very rows that look withheld."""
        key, cells = name_key(self.name), [cell for cell, _ in self.counts.most_common()]
        if any(re.match(_DAY, word) for word in self.words):
            is_end = re.search(f"{_DEADLINE_NAME}|{_WITHHOLDING_NAME}", key)
            return PUBLISHED_UNTIL if is_end else PUBLISHED_FROM
        likely = [
            cell
            for cell in cells
            if yes_or_no(spelling(cell)) or not (cell in self.hints or marks.is_suggestive(cell))
        ]
        if re.search(_WITHHOLDING_NAME, key) or self.name == TITLE_FLAG:
            likely = [cell for cell in cells if yes_or_no(spelling(cell)) is False] or [""]
        elif re.search(_PUBLISHING_NAME, key):
            likely.sort(key=lambda cell: not yes_or_no(spelling(cell)))
        named = likely
        # In a category or a remark, only the suggestive cells are in doubt. In a status, all are.
        if not self.hints or self.holds_states or re.search(_STATUS_NAME, key):
            alike = [c for c in likely if yes_or_no(spelling(c)) or spelling(c) in values.STATUSES]
            named = alike if alike and likely[0] in alike else likely[:1]
        if is_partial and key in _STATUS_NAMES:  # The answer must keep the rest of the collection.
            named += ["open", "voting", "solved", ""]
        return f"{PUBLISHED}:" + "|".join(cell[:100].translate(_WIDE) for cell in named or ["公開"])


def title_flags(cells: Cells) -> Any:
    """The label of each row, such as 【社内用】, or "". A certain draft needs no question."""
    # Arrow would compile these at every call, and its blanks do not include the wide one.
    first, last = re.compile(_FIRST_LABEL).match, re.compile(_LAST_LABEL).search
    titles, answers = cells.text("title"), cells.text("best_answer")
    labels = []
    for title, answer, line in zip(titles.tolist(), answers.tolist(), cells.lines, strict=True):
        found = first(title) or last(title) or first(answer)
        labels.append(found[0] if found else cells.looks.get(line))
    is_certain = pc.match_substring_regex(titles, _DRAFT_TITLE)
    return pc.if_else(is_certain, "", values.label(pa.array(labels, values.TEXT)))


def _is_coming_day(texts: Any) -> Array:
    """A date after next month is no record of the past, and may start or end a period."""
    days, now = pc.extract_regex(texts, _DAY).flatten(), values.now()
    years, months = (part.fill_null("0").cast(pa.int64()).to_numpy() for part in days)
    return np.asarray(12 * years + months > 12 * now.year + now.month + 1)


class Publication:
    """Surveys a table, and then finds the withheld rows of each batch.

    `memory` is what an earlier reading of the collection settled. A table that `is_partial` holds
    rows to add to that collection.
    """

    def __init__(
        self,
        batches: Iterable[Cells],
        layout: Layout,
        memory: Mapping[str, Any] = {},
        *,
        is_partial: bool = False,
    ) -> None:
        self._layout, self._memory, self._is_partial = layout, memory, is_partial
        self.columns: dict[str, Column] = {}
        self.sources: dict[Path | str, set[str]] = {}  # Which of our columns each sheet has.
        self._survey(batches)
        self.questions: list[Column] = []  # The columns that the owner must answer for.
        self.marks = self._remembered_and_answered()
        for column in self.columns.values():
            if name_key(column.name) not in map(name_key, self.marks) and not column.is_ordinary:
                self._settle(column)
        # When a period of publication starts or ends, and the line of a row that has it.
        self.coming_changes: dict[str, int] = {}
        self._last_cells: dict[str, tuple[str, str]] = {}

    def _survey(self, batches: Iterable[Cells]) -> None:
        rows = 0
        for cells in batches:
            self.sources.setdefault(cells.source, set()).update(cells.columns)
            rows += len(cells.lines)
            for name, texts in self.texts_of(cells).items():
                is_used = name not in cells.others or self._layout.wish_for(name) is not None
                column = self.columns.setdefault(name_key(name), Column(name, is_used))
                column.sources.add(cells.source)
                column.see(texts)
        for column in self.columns.values():
            if column.rows < rows:  # A JSON object may lack the key.
                column.see(pa.repeat(pa.scalar("", values.TEXT), rows - column.rows))

    def texts_of(self, cells: Cells) -> dict[str, Any]:
        """The columns that could be marks, under the owner's names, also if they are used."""
        ours = {b: cells.columns[a] for a, b in cells.their_names.items() if a not in _PROSE}
        columns: dict[str, Any] = {}
        for name, column in {**ours, **cells.others}.items():
            is_repeated = name_key(name) in map(name_key, columns)
            if self._layout.wish_for(name) != IGNORE and "binary" not in str(column.type):
                columns[f"{name.strip()}(2)" if is_repeated else name] = values.label(column)
        return columns

    def _remembered_and_answered(self) -> dict[str, Mark]:
        found = {name: Mark(*mark) for name, mark in self._memory.get("marks", {}).items()}
        for name, answer in self._layout.marks.items():
            earlier = [found.pop(old) for old in list(found) if name_key(old) == name_key(name)]
            column = self.columns.get(name_key(name))
            kind, colon, words = answer.partition(":")
            if colon:
                found[name] = Mark(marks.ONLY, [spelling(word) for word in words.split("|")])
            else:
                found[name] = Mark(marks.YES if kind == PUBLISHED else kind)
            if column is None and not earlier and self._layout.name == "answers":
                del found[name]  # The owner meant a column of the questions.
            elif column and not earlier and answer == PUBLISHED:  # That suits only yes and no.
                self.questions += [column] * (None in map(yes_or_no, column.words))
        return {name: mark for name, mark in found.items() if self._layout.wish_for(name) != IGNORE}

    def _settle(self, column: Column) -> None:
        key, words, name = bare_name(column.name), column.words, column.name
        is_status = key in _STATUS_NAMES
        # The collection's own table has shown that the column is no flag; a few rows cannot.
        known = self._memory if self._is_partial else {}
        is_varied = name_key(name) in known.get("varied", ())
        is_flag = column.is_flag and not is_varied
        is_yes_or_no = None not in map(yes_or_no, words) and words != {""}
        # Added rows may make a flag of a column that the collection has with one value.
        constant = known.get("constant", {}).get(name_key(name))
        is_switch = column.holds_states or (is_yes_or_no and len({*words, constant} - {None}) > 1)
        is_worded = any(map(marks.is_suggestive, words))  # Such as 公開 in the column 非公開.
        own = {"", *values.STATUSES, *self._memory.get("statuses", ())}
        if marks.is_period(name) and not (key == "publishedat" and words == {""}):
            self.marks[name] = Mark(marks.PERIOD)
        elif is_status and key != "公開" and words <= own and not (is_flag and "" in words):
            return  # A community's statuses say how far a thread has got, and withhold nothing.
        elif is_status and words <= {*_PUBLIC, *_NOT_PUBLIC}:
            self.marks[name] = Mark(marks.ONLY, _PUBLIC)
        elif key in _FLAG_NAMES and is_yes_or_no and not (key != "公開" and is_worded):
            self.marks[name] = Mark(_FLAG_NAMES[key])
        elif self._layout.renamed.get(THE_REST) == IGNORE:
            if is_status:  # Nobody means to publish these.
                self.marks[name] = Mark(marks.EXCEPT, _NOT_PUBLIC, is_required=False)
        elif column.is_suggestive or (not (column.is_used or is_varied) and (is_flag or is_switch)):
            self.questions.append(column)

    def check(self) -> None:
        """Refuse the table if a question is open, or it lacks a column that decides."""
        for name, mark in self.marks.items():
            is_required = mark.is_required and not (self._is_partial and mark.kind in marks.DATED)
            column = self.columns.get(name_key(name), Column(name, is_used=False))
            if is_required and (lacking := [s for s in self.sources if s not in column.sources]):
                raise InputError(
                    f"{lacking[0]}: there is no column {name}, which says what is published; add "
                    f"it, or stop using it with {self._option([(name, IGNORE)])}"
                )
        if self.questions:
            raise self._asking(self.questions)

    def _asking(self, columns: list[Column]) -> InputError:
        examples = self._option(
            (column.name, column.example(self._is_partial)) for column in columns
        )
        ignored = self._option((column.name, IGNORE) for column in columns)
        return InputError(
            f"{next(iter(self.sources))}: {' and '.join(map(Column.described, columns))} may mark "
            "rows that must not be published; name the values to publish (A|B for several), as in "
            f"{examples}, or publish the rows whatever it says with {ignored} or --columns "
            f"'{THE_REST}={IGNORE}'"
        )

    def _option(self, wishes: Iterable[tuple[str, str]]) -> str:
        table = "answers." * (self._layout.name == "answers")
        listed = ",".join(f"{table}{name.translate(_WIDE)}={wish}" for name, wish in wishes)
        return "--columns " + (
            shlex.quote(listed) if re.search(r"[^\w=:,./○×-]", listed) else listed
        )

    @property
    def memory(self) -> dict[str, Any]:
        """What the next reading of this collection, and any added rows, must be read by."""
        words = {key: column.words for key, column in self.columns.items()}
        constant = {key: min(seen) for key, seen in words.items() if len(seen) == 1}
        return {
            "marks": {
                name: [m.kind, list(m.words), m.is_required] for name, m in self.marks.items()
            },
            "varied": [key for key, seen in words.items() if len(seen) > 2],
            "constant": {
                key: word for key, word in constant.items() if yes_or_no(word) is not None
            },
        }

    def withheld(self, cells: Cells) -> Array:
        """Whether each row is withheld."""
        columns = {name_key(name): texts for name, texts in self.texts_of(cells).items()}
        blank = pa.array([""] * len(cells.lines))
        withheld = np.array(pc.match_substring_regex(cells.text("title"), _DRAFT_TITLE))
        # Periods come last, because a draft's dates are often not settled, and need not be read.
        for name, mark in sorted(self.marks.items(), key=lambda item: item[1].kind in marks.DATED):
            if (column := self.columns.get(name_key(name))) and cells.source in column.sources:
                texts = cells.parse(name, columns.get(name_key(name), blank), values.label)
                texts = self._filled_down(cells, name, texts)
                if mark.kind in marks.DATED:
                    texts = pc.if_else(withheld, "", texts)
                    withheld |= self._outside_period(cells, name, texts, mark)
                else:
                    withheld |= ~rows_where(texts, mark.publishes)
        return withheld

    def _filled_down(self, cells: Cells, name: str, texts: Any) -> Any:
        """Rows with one id are one question, whose mark may stand only on its first row."""
        if self._layout.name != "questions" or "question_id" not in cells.columns or not len(texts):
            return texts
        last_id, last_text = self._last_cells.get(name, ("", ""))
        ids = [last_id, *cells.text("question_id").to_pylist()]
        filled = [last_text, *texts.to_pylist()]
        if len(set(ids)) < len(ids):
            filled = pd.Series(filled).replace("", None).groupby(ids).ffill().fillna("").tolist()
        self._last_cells[name] = ids[-1], filled[-1]
        return pa.array(filled[1:], values.TEXT)

    def _outside_period(self, cells: Cells, name: str, texts: Any, mark: Mark) -> Array:
        now = np.datetime64(values.now())
        starts, ends = marks.starts_and_ends(cells, name, texts, mark.kind)
        for moments in (starts, ends):
            is_coming = (moments > now) & (moments < _NEVER)
            coming = moments[is_coming].astype(str).tolist()
            self.coming_changes.update(zip(coming, cells.lines[is_coming].tolist(), strict=True))
        return np.asarray((starts > now) | (ends <= now))
