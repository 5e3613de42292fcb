"""The tables: their columns, how each is parsed, and the other names that headers give them."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from ltr.data.tables import values
from ltr.data.tables.values import Parser, date


@dataclass(frozen=True)
class Layout:
    name: str
    parsers: Mapping[str, Parser]
    # Each entry lists columns of which a table must have one.
    required: Sequence[str]
    # Other names, blank-separated and likeliest first.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # The columns of a file without a header; empty if it must have one.
    order: Sequence[str] = ()
    # How many cells a row without a header needs.
    least: int = 0
    # The user's names for columns: theirs to ours.
    renamed: Mapping[str, str] = field(default_factory=dict)
    # What the user has said of the columns that decide what is published, such as `published:1`.
    marks: Mapping[str, str] = field(default_factory=dict)
    # The sheets of a workbook, or the lists of a JSON document, that the user has named.
    sheets: Sequence[str] = ()
    # Expressions for further names, tried where no alias fits.
    patterns: Mapping[str, str] = field(default_factory=dict)
    # What else the user may map a column to. The reader of that table deals with these.
    extras: Sequence[str] = ()

    def with_exact_ids(self) -> "Layout":
        exact = partial(values.identifier, exact=True)
        return replace(self, parsers={**self.parsers, "question_id": exact})

    def only(self, *names: str) -> "Layout":
        return replace(self, parsers={name: self.parsers[name] for name in names})

    def with_names(self, columns: Mapping[str, str] | None) -> "Layout":
        """Apply the user's `--columns`. Either side may name its table, as in `answers.body`."""
        renamed, marks, table = {}, {}, f"{self.name}."
        for theirs, wish in sorted((columns or {}).items(), key=lambda c: c[0].startswith(table)):
            if theirs.startswith("answers.") and self.name != "answers":
                continue
            theirs, (use, mark) = theirs.removeprefix(table), use_and_mark(wish.removeprefix(table))
            if use in self.parsers or use in self.extras:
                renamed[theirs] = use
            if mark and self.extras:
                marks[theirs] = mark
        return replace(self, renamed=renamed, marks=marks)

    def wish_for(self, name: str) -> str | None:
        """What the user has mapped the column `name` to."""
        return next((b for a, b in self.renamed.items() if name_key(a) == name_key(name)), None)

    def positions(self, header: Sequence[str]) -> dict[str, int]:
        """Where `header` has our columns: by the user's names, then ours, then the aliases."""
        free = {name_key(name[:100]): n for n, name in reversed(list(enumerate(header)))}
        free = {key: n for key, n in free.items() if self.wish_for(key) not in self.extras}
        names = [(ours, theirs) for theirs, ours in self.renamed.items() if ours in self.parsers]
        names += [(ours, ours) for ours in self.parsers]
        for ours in self.parsers:
            aliases = f"{_COMMON_ALIASES.get(ours, '')} {self.aliases.get(ours, '')}"
            names += [(ours, alias) for alias in aliases.split()]
        found: dict[str, int] = {}
        for ours, theirs in names:
            if ours not in found and name_key(theirs) in free:
                found[ours] = free.pop(name_key(theirs))
        for ours, pattern in self.patterns.items():
            bare = {bare_name(key): n for key, n in free.items() if not _INTERNAL.search(key)}
            fitting = [n for key, n in bare.items() if re.fullmatch(pattern, key)]
            if fitting and ours not in found and not self.wish_for(header[min(fitting)]):
                found[ours] = min(fitting)
        return found

    def missing(self, found: Collection[str]) -> list[str]:
        return [need for need in self.required if set(found).isdisjoint(need.split(" or "))]


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """`Question ID`, `questionId` and `ｑｕｅｓｔｉｏｎ＿ｉｄ` are one name."""
    return re.sub(r"[\s_.\-#*:\ufeff\u200b]", "", unicodedata.normalize("NFKC", name).lower())


def bare_name(name: str) -> str:
    """The key of a name without its remark in brackets, as in 回答（必須）."""
    return re.sub(r"[(\[【].*[)\]】]", "", name_key(name))


def use_and_mark(wish: str) -> tuple[str, str]:
    """The two parts of what `--columns` says of a column, as in `show+published:公開`."""
    use, plus, mark = wish.partition("+")
    return ("", wish) if use.partition(":")[0] in MARKS else (use, mark if plus else "")


def joined_wishes(earlier: str, later: str) -> str:
    """A new use for a column keeps what was said of publication, and the other way round."""
    if IGNORE in (earlier, later):
        return later
    parts = zip(use_and_mark(earlier), use_and_mark(later), strict=True)
    return "+".join(filter(None, (new or old for old, new in parts)))


def seems_unpublished(name: str) -> bool:
    """Whether the name of a sheet or a JSON list suggests that it is not for visitors."""
    return bool(re.search(WITHHOLDING_WORD, name_key(name)))


# Such a word raises the question of publication even in a category, a title or a sheet's name.
WITHHOLDING_WORD = (
    "[非未](?:公開|表示|掲載|承認)|(?:公開|掲載)(?:前|不可|禁止|終了|停止|しない|ng)|下書き|ドラフト|アーカイブ"
    "|(?:削除|廃止)(?:予定|済み?)|(?:作成|編集|作業|確認|検討|準備)中|(?:承認|確認|公開)待ち|[社部]外秘|取扱注意"
    "|[社庁]内(?:faq)?|(?:[社庁部]内|内部|[職社]員|関係者|スタッフ|オペレーター?)(?:専?用|向け|限[定り]|のみ|資料)"
    "|drafts?|internal(?: [a-z]+)?(?: only)?|archived|unpublished|confidential|deprecated|obsolete"
    "|(?:staff|agents?|employees?)[ _-]?only|do[ _-]?not[ _-]?publish"
)
# An answer column with such a name is for staff, and is never taken for the answer.
_INTERNAL = re.compile("社内|庁内|内部|職員|非公開|下書|旧|internal|private|draft")
_COMMON_ALIASES = {
    "query_id": "qid クエリID クエリ番号 検索ID topic_id",
    "question_id": "質問ID 質問番号 faq_id docno doc_id document_id corpus_id 文書ID",
    "user_id": "ユーザーID ユーザID",
    "rank": "position 順位 表示順位",
    "created_at": "created creation_date posted_at 作成日時 作成日 投稿日時 投稿日 登録日時 登録日",
}
SHOW, IGNORE, THE_REST = "show", "ignore", "*"
MARKS = PUBLISHED, PUBLISHED_FROM, PUBLISHED_UNTIL = (
    "published",
    "published_from",
    "published_until",
)
_ID = "id 管理番号 番号 no"
_PAIR = {"query_id": values.identifier, "question_id": values.identifier}
_PAIR_ALIASES = {"query_id": "query topic クエリ", "question_id": "question doc document pid 質問"}
DEMOGRAPHICS = ["male", "female", *(f"age_{age}" for age in range(0, 70, 10))]
PAIR = list(_PAIR)

QUESTIONS = Layout(
    "questions",
    {
        "question_id": values.identifier,
        "title": values.post,
        "body": values.post,
        "best_answer": values.post,
        "category": values.category,
        "status": values.status,
        "asker_id": values.user,
        "created_at": date,
        "updated_at": date,
        "answer_count": values.count,
        "view_count": values.count,
    },
    required=["title or body"],
    aliases={
        "question_id": f"qid qna_id qa_id {_ID}",
        "title": "タイトル 質問タイトル 件名 題名 表題 subject question_title "
        "質問 質問文 question q",
        "body": "本文 質問本文 質問内容 お問い合わせ内容 問い合わせ内容 内容 詳細 question_body "
        "text content contents description 質問 質問文 question",
        "best_answer": "ベストアンサー 回答 回答文 回答内容 回答本文 答え accepted_answer answer a",
        "category": "カテゴリ カテゴリー カテゴリ名 分類 ジャンル categories",
        "status": "ステータス 状態 状況 state",
        "asker_id": "質問者ID 質問者 投稿者ID 投稿者 asker author_id owner_user_id user_id",
        "created_at": "質問日時 質問日 公開日 日時 日付 date",
        "updated_at": "更新日時 更新日 最終更新日時 最終更新日 updated last_updated modified",
        "answer_count": "回答数 回答件数 answers",
        "view_count": "閲覧数 閲覧回数 参照数 アクセス数 views pv",
    },
    patterns={
        "title": r"(?:よくある|faq|[おご]){0,2}(?:質問|問い?合わ?せ|設問)1?"
        r"|.{0,6}(?:質問|問い?合わ?せ)"
        r"(?:文|事項|内容|項目|タイトル|件名|テキスト)1?|q1?|問|(?:faq|user)?question(?:text|s|1)?"
        r"|(?:faq|post)(?:title|タイトル)|inquiry|prompt",
        "best_answer": r"[^未]{0,6}(?:回答|応答|返答|解答|答え)(?:文|内容|本文|テキスト|例|html)?1?"
        r"|a1?|答"
        r"|(?:対応|対処|解決)(?:方法|内容|策|法)|(?:faq|bot)?(?:answer|response|reply|solution)"
        r"(?:text|body|html|content|1)?",
    },
    extras=("tags", "url", "keywords", SHOW, IGNORE),
)
_LISTING = ["query_id", "rank", "question_id", "title", "snippet", "status", "updated_at"]
_LISTING += ["answer_count", "view_count", "category", "body", "best_answer"]
LISTINGS = Layout(
    "question-data",
    {**QUESTIONS.parsers, **_PAIR, "rank": values.rank, "snippet": values.post},
    required=["query_id", "rank", "question_id", "title"],
    order=_LISTING,
    least=len(_LISTING) - 1,
)
QUESTION_IDS = Layout(
    "question ids",
    {"question_id": values.identifier},
    required=["question_id"],
    aliases=QUESTIONS.aliases,
    order=["question_id"],
    least=1,
)
ANSWERS = Layout(
    "answers",
    {
        "question_id": values.identifier,
        "answer_id": values.optional_identifier,
        "user_id": values.user,
        "created_at": date,
        "accepted": values.flag,
        "score": values.points,
        "body": values.post,
    },
    required=["question_id"],
    aliases={
        "question_id": "parent_id qid",
        "answer_id": f"回答ID 回答番号 {_ID}",
        "user_id": "回答者ID 回答者 投稿者ID 投稿者 answerer_id author_id owner_user_id user",
        "created_at": "回答日時 回答日 日時 日付 date",
        "accepted": "is_accepted is_best ベストアンサー 採用",
        "score": "votes スコア 得点 評価 いいね数",
        "body": "回答 本文 回答本文 回答内容 回答文 内容 answer text content",
    },
    extras=(IGNORE,),
)
ANSWER_FACTS = ANSWERS.only(*(name for name in ANSWERS.parsers if name != "body"))
USERS = Layout(
    "users",
    {"user_id": values.identifier, "reputation": values.points, "name": values.label},
    required=["user_id", "reputation or name"],
    aliases={
        "user_id": f"user {_ID}",
        "reputation": "信用度 評判 評価 ポイント",
        "name": "display_name user_name nickname 表示名 ユーザー名 ニックネーム",
    },
)
QUERIES = Layout(
    "queries",
    {"query_id": values.identifier, "text": values.query, "before": date},
    required=["text"],
    aliases={
        "query_id": _ID,
        "text": "query query_text クエリ 検索クエリ 検索語 検索キーワード キーワード テキスト "
        "質問 質問文 question title",
        "before": "date created_at 日付 日時",
    },
    order=["query_id", "text", "before"],
    least=2,
)
CANDIDATES = Layout("candidates", _PAIR, list(_PAIR), _PAIR_ALIASES, list(_PAIR), least=2)
RUN = replace(
    CANDIDATES,
    name="run",
    parsers={**_PAIR, "rank": values.number, "score": values.score},
    aliases={**_PAIR_ALIASES, "score": "スコア"},
)
QRELS = Layout(
    "qrels",
    {**_PAIR, "grade": values.grade},
    required=[*_PAIR, "grade"],
    aliases={
        **_PAIR_ALIASES,
        "grade": "relevance rel label level score judgment 適合度 関連度 評価 ラベル スコア",
    },
    order=[*_PAIR, "grade"],
    least=3,
)
CLICKS = Layout(
    "clicks",
    {"impression_id": values.identifier, **_PAIR, "rank": values.rank, "clicked": values.flag},
    required=["impression_id", *_PAIR, "rank", "clicked"],
    aliases={"impression_id": "impression 表示ID", "clicked": "click is_clicked クリック"},
    order=["impression_id", *_PAIR, "rank", "clicked"],
    least=5,
)
CLICKTHROUGH = Layout(
    "clickthrough",
    {
        **_PAIR,
        "rank": values.rank,
        "ctr": values.share,
        **dict.fromkeys(DEMOGRAPHICS, values.optional_share),
    },
    required=[*_PAIR, "rank", "ctr"],
    aliases={"ctr": "クリック率"},
    order=[*_PAIR, "rank", "ctr", *DEMOGRAPHICS],
    least=4,
)
