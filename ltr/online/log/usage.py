"""Counts of what visitors searched for, found and opened, gathered in one pass over the log."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import date

from ltr.online.log.impression import Impression
from ltr.online.methods.method import PAGE_LENGTH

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
    searches_by_day: Counter[date] = field(default_factory=Counter)
    opened_by_day: Counter[date] = field(default_factory=Counter)
    emptied_by_filter: int = 0
    _successes: int = 0
    _failures: deque[Impression] = field(
        default_factory=lambda: deque(maxlen=_MOST_RECENT_FAILURES)
    )

    def add(self, search: Impression, day: date) -> None:
        counts, displayed = self.queries[search.query], search.displayed
        counts.searches += 1
        counts.is_pinned = bool(search.pinned)
        self.searches_by_day[day] += 1
        self.shown.update(displayed[:PAGE_LENGTH])
        if search.clicked:
            counts.opened += 1
            counts.clicks += len(search.clicked)
            self.opened_by_day[day] += 1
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
            self._failures.append(search)

    def totals(self) -> dict[str, int]:
        names = ("searches", "no_hit", "weak", "no_click", "opened", "clicks")
        totals = {name: sum(getattr(one, name) for one in self.queries.values()) for name in names}
        return totals | {"emptied_by_filter": self.emptied_by_filter}

    def _note_retyping(self, success: Impression) -> None:
        while self._failures and success.time - self._failures[0].time > _SECONDS_TO_RETYPE:
            self._failures.popleft()
        self._successes += 1
        for query in {failure.query for failure in self._failures}:
            self.retyped[query].append((self._successes, success.query))
