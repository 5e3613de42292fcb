"""What a site's owner can learn from the log: popular queries, failures, and what to add."""

import re
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date

from ltr.online.log.file import Impression
from ltr.online.methods.method import PAGE_LENGTH
from ltr.query.spelling.kana import katakana

# A lack of clicks is reported only after this many searches or showings. With fewer, it may well be
# chance.
_SEARCHES_TO_JUDGE = 3
_SHOWINGS_TO_JUDGE = 5
_MOST_SEARCHED_AGAIN = 2000  # This keeps a large log quick.
# A search that follows a failed one this soon may be the same visitor trying other words.
_SECONDS_TO_RETYPE = 90
_MOST_RECENT_FAILURES = 10


@dataclass(slots=True)
class QueryCounts:
    """The searches for one query text. `no_hit` and `weak` leave out searches with a filter."""

    searches: int = 0
    no_hit: int = 0
    weak: int = 0
    no_click: int = 0
    opened: int = 0
    clicks: int = 0
    missing_words: tuple[str, ...] = ()
    is_pinned: bool = False  # Whether its latest search had a pinned result.

    @property
    def failed(self) -> int:
        return self.no_hit + self.weak


@dataclass
class Usage:
    """`clicked[query]` counts the questions opened, and `shown` each question on a first page.

    `retyped[query]` has the number and text of each success that closely followed its failure.
    """

    queries: dict[str, QueryCounts] = field(default_factory=lambda: defaultdict(QueryCounts))
    clicked: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    retyped: dict[str, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))
    shown: Counter[str] = field(default_factory=Counter)
    days: set[date] = field(default_factory=set)
    emptied_by_filter: int = 0
    _successes: int = 0
    # The latest failed searches, each with the queries that have succeeded since.
    _failures: deque[tuple[Impression, set[str]]] = field(
        default_factory=lambda: deque(maxlen=_MOST_RECENT_FAILURES)
    )

    def add(self, search: Impression, day: date) -> None:
        counts, displayed = self.queries[search.query], search.displayed
        counts.searches += 1
        counts.is_pinned = bool(search.pinned)
        self.days.add(day)
        self.shown.update(displayed[:PAGE_LENGTH])
        if search.clicked:
            counts.opened += 1
            counts.clicks += len(search.clicked)
            self.clicked[search.query].update(search.clicked)
        elif displayed:
            counts.no_click += 1
        if search.match == "good" or search.pinned:
            if search.clicked:
                self._note_retyping(search)
        elif search.filtered:
            self.emptied_by_filter += not displayed
        else:
            counts.weak += bool(displayed)
            counts.no_hit += not displayed
            counts.missing_words = tuple(search.missing_words)
            self._failures.append((search, set()))

    def totals(self) -> dict[str, int]:
        names = ("searches", "no_hit", "weak", "no_click", "opened", "clicks")
        totals = {name: sum(getattr(one, name) for one in self.queries.values()) for name in names}
        return totals | {"emptied_by_filter": self.emptied_by_filter}

    def _note_retyping(self, success: Impression) -> None:
        self._successes += 1
        for failure, since in self._failures:
            if success.time - failure.time <= _SECONDS_TO_RETYPE and success.query not in since:
                since.add(success.query)
                self.retyped[failure.query].append((self._successes, success.query))


@dataclass(frozen=True)
class Topic:
    """Some queries, the most frequent first, and what came of their searches.

    `most_opened` is a question's id. `retyped_as` is a query that often succeeded just afterwards.
    """

    queries: list[str]
    searches: int
    opened: int
    no_hit: int
    weak: int
    missing_words: list[str]
    most_opened: str | None
    retyped_as: str | None

    @property
    def may_have_an_answer(self) -> bool:
        """Whether visitors reach a question anyway. One stray click does not show that."""
        return self.retyped_as is not None or self.opened >= max(2, self.searches / 4)

    def synonym_line(self, title: str) -> str:
        """The visitors' words and the site's, from the retyped query or else from this title."""
        typed, found = (re.findall(r"\w+", s) for s in (self.queries[0], self.retyped_as or title))
        missing = [word for word in self.missing_words if word in typed]
        ours = missing or [word for word in typed if word not in found] or typed
        theirs = [word for word in found if word not in typed] or found
        return f"{' '.join(ours)},{' '.join(theirs) or '…'}"


@dataclass(frozen=True)
class Findings:
    """Each list has the most frequent first. `never_opened` counts showings by question id.

    `questions_to_add` has all of `not_found` that still fails, even where a synonym might help,
    because a synonym is only a guess.
    """

    frequent: list[Topic]
    not_found: list[Topic]
    questions_to_add: list[Topic]
    no_click: list[Topic]
    never_opened: dict[str, int]

    @property
    def synonyms_to_add(self) -> list[Topic]:
        return [topic for topic in self.questions_to_add if topic.may_have_an_answer]


def find(usage: Usage, is_found_now: Callable[[str], bool] | None = None) -> Findings:
    """`is_found_now` says whether a query has good results in the collection as it is today."""
    counts = usage.queries
    queries = sorted(counts, key=lambda query: (-counts[query].searches, query))
    failed = [query for query in queries if counts[query].failed]
    mended = {query for query in failed if counts[query].is_pinned}
    if is_found_now:
        mended.update(filter(is_found_now, failed[:_MOST_SEARCHED_AGAIN]))
    successes = sum(one.opened for one in counts.values())

    def subject(query: str) -> str:
        """Failed queries are about the same thing if they lack the same word."""
        return max(counts[query].missing_words, key=len, default=query)

    def failures(queries: Iterable[str]) -> list[Topic]:
        topics = [_topic(group, usage, successes) for group in same_spellings(queries, subject)]
        return sorted(topics, key=lambda topic: -topic.no_hit - topic.weak)

    frequent = [_topic(group, usage, successes) for group in same_spellings(queries)]
    frequent.sort(key=lambda topic: -topic.searches)
    no_click = [
        topic
        for topic in frequent
        if not topic.opened
        and not (topic.no_hit or topic.weak)
        and sum(counts[query].no_click for query in topic.queries) >= _SEARCHES_TO_JUDGE
    ]
    opened = {question for clicks in usage.clicked.values() for question in clicks}
    never_opened = {
        question: showings
        for question, showings in usage.shown.most_common()
        if showings >= _SHOWINGS_TO_JUDGE and question not in opened
    }
    to_add = failures(query for query in failed if query not in mended)
    return Findings(frequent, failures(failed), to_add, no_click, never_opened)


def _topic(queries: list[str], usage: Usage, successes: int) -> Topic:
    counts = [usage.queries[query] for query in queries]
    clicked = Counter[str]()
    for query in queries:
        clicked.update(usage.clicked.get(query))
    # One success may follow several of these queries, and still counts once.
    following = {success for query in queries for success in usage.retyped.get(query, ())}
    retyped = Counter(query for _, query in sorted(following))
    failures = sum(one.failed for one in counts)

    def is_retyping(query: str) -> bool:
        # The log does not say who searched. On a busy site a popular query follows every failure,
        # so it must follow this one far more often than its share of all successes would suggest.
        times = retyped[query]
        expected = len(following) * max(usage.queries[query].opened - times, 0) / successes
        return bool(times >= max(2, failures / 4) and times > expected + 4 * expected**0.5 + 1)

    return Topic(
        queries,
        sum(one.searches for one in counts),
        sum(one.opened for one in counts),
        sum(one.no_hit for one in counts),
        sum(one.weak for one in counts),
        list(dict.fromkeys(word for one in counts for word in one.missing_words)),
        max(clicked, key=clicked.__getitem__, default=None),
        next((query for query, _ in retyped.most_common(5) if is_retyping(query)), None),
    )


def same_spellings(queries: Iterable[str], key: Callable[[str], str] = str) -> list[list[str]]:
    """Group the queries whose keys differ only in word order, width, case or kana."""
    groups = defaultdict(list)
    for query in queries:
        words = katakana(unicodedata.normalize("NFKC", key(query)).casefold()).split()
        groups[" ".join(sorted(words))].append(query)
    return list(groups.values())
