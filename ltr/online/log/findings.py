"""What a site's owner can learn from the log: popular queries, failures, and what to add."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from ltr.online.log.query_groups import same_spellings, similar_queries
from ltr.online.log.usage import Usage

# A lack of clicks is reported only after this many searches or showings. With fewer, it may well be
# chance.
_SEARCHES_TO_JUDGE = 3
_SHOWINGS_TO_JUDGE = 5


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
    def has_an_answer(self) -> bool:
        """Whether visitors reach a question anyway. One stray click does not show that."""
        return self.retyped_as is not None or self.opened >= max(2, self.searches / 4)


@dataclass(frozen=True)
class Findings:
    """Each list has the most frequent first. `never_opened` counts showings by question id."""

    frequent: list[Topic]
    not_found: list[Topic]
    no_click: list[Topic]
    never_opened: dict[str, int]

    @property
    def synonyms_to_add(self) -> list[Topic]:
        return [topic for topic in self.not_found if topic.has_an_answer]

    @property
    def questions_to_add(self) -> list[Topic]:
        return [topic for topic in self.not_found if not topic.has_an_answer]


def find(usage: Usage) -> Findings:
    counts = usage.queries
    queries = sorted(counts, key=lambda query: (-counts[query].searches, query))
    failing = {query: counts[query].missing_words for query in queries if counts[query].failed}
    successes = sum(one.opened for one in counts.values())
    frequent, not_found = (
        [_topic(group, usage, successes) for group in groups]
        for groups in (same_spellings(queries), similar_queries(failing))
    )
    frequent.sort(key=lambda topic: -topic.searches)
    not_found.sort(key=lambda topic: -topic.no_hit - topic.weak)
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
    return Findings(frequent, not_found, no_click, never_opened)


def _topic(queries: list[str], usage: Usage, successes: int) -> Topic:
    counts = [usage.queries[query] for query in queries]
    clicked, retyped = _summed(usage.clicked, queries), _summed(usage.retyped, queries)
    failures, followers = sum(one.failed for one in counts), retyped.total()
    # The log does not say who searched. On a busy site a popular query follows every failure, so
    # a query must follow this one far more often than its share of all successes would suggest.
    retyped_as = (
        query
        for query, times in retyped.most_common(5)
        if times >= max(2, failures / 4)
        and _is_more_than_chance(times, followers, usage.queries[query].opened, successes)
    )
    return Topic(
        queries,
        sum(one.searches for one in counts),
        sum(one.opened for one in counts),
        sum(one.no_hit for one in counts),
        sum(one.weak for one in counts),
        list(dict.fromkeys(word for one in counts for word in one.missing_words)),
        max(clicked, key=clicked.__getitem__, default=None),
        next(retyped_as, None),
    )


def _is_more_than_chance(times: int, followers: int, total: int, successes: int) -> bool:
    """Whether a query followed a failed search far more often than chance would explain.

    It was `times` of the `followers`, which are the successful searches just after the failure. In
    the whole log, it was `total` of the `successes`.
    """
    expected = followers * max(total - times, 0) / successes
    return bool(times > expected + 4 * expected**0.5 + 1)


def _summed(counters: Mapping[str, Counter[str]], queries: list[str]) -> Counter[str]:
    total = Counter[str]()
    for query in queries:
        if query in counters:
            total.update(counters[query])
    return total
