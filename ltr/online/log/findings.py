"""What a site's owner can learn from the log: popular queries, failures, and what to add."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ltr.online.log.usage import Usage
from ltr.query.spelling.kana import katakana

# A lack of clicks is reported only after this many searches or showings. With fewer, it may well be
# chance.
_SEARCHES_TO_JUDGE = 3
_SHOWINGS_TO_JUDGE = 5
# Rarer queries can join a group but cannot start one, and are not searched again. This keeps a
# large log quick.
_MOST_GROUPS = 2000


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
    failed = {query: counts[query].missing_words for query in queries if counts[query].failed}
    mended = {query for query in failed if counts[query].is_pinned}
    if is_found_now:
        mended.update(filter(is_found_now, list(failed)[:_MOST_GROUPS]))
    failing = {query: words for query, words in failed.items() if query not in mended}
    successes = sum(one.opened for one in counts.values())
    frequent, not_found, to_add = (
        [_topic(group, usage, successes) for group in groups]
        for groups in (same_spellings(queries), similar_queries(failed), similar_queries(failing))
    )
    frequent.sort(key=lambda topic: -topic.searches)
    for topics in (not_found, to_add):
        topics.sort(key=lambda topic: -topic.no_hit - topic.weak)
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
    return Findings(frequent, not_found, to_add, no_click, never_opened)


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


def _plain_words(query: str) -> list[str]:
    """The query's words, sorted, and without differences of width, case or kana."""
    return sorted(katakana(unicodedata.normalize("NFKC", query).casefold()).split())


def same_spellings(queries: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for query in queries:
        groups[" ".join(_plain_words(query))].append(query)
    return list(groups.values())


def similar_queries(missing_words: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Group similar queries. `missing_words` maps each query to its words that no question has.

    The most frequent query must come first. A query joins a group if its longest missing word is
    the same as that of the group's first query, or if the two share over half of their character
    n-grams. It is compared only with the first query, because otherwise a chain of small likenesses
    could join unrelated topics.
    """
    groups: list[list[str]] = []
    sizes: list[int] = []
    by_ngram: dict[str, list[int]] = defaultdict(list)
    by_missing_word: dict[str, int] = {}
    for query, missing in missing_words.items():
        ngrams = _character_ngrams(query)
        word = "".join(_plain_words(max(missing, key=len, default="")))
        shared = Counter(group for ngram in ngrams for group in by_ngram.get(ngram, ()))
        dice = {group: 2 * n / (len(ngrams) + sizes[group]) for group, n in sorted(shared.items())}
        if word in by_missing_word:
            groups[by_missing_word[word]].append(query)
        elif max(dice.values(), default=0) > 0.5:
            groups[max(dice, key=dice.__getitem__)].append(query)
        else:
            if len(groups) < _MOST_GROUPS:
                for ngram in ngrams:
                    by_ngram[ngram].append(len(groups))
                if word:
                    by_missing_word[word] = len(groups)
            groups.append([query])
            sizes.append(len(ngrams))
    return groups


def _character_ngrams(query: str) -> set[str]:
    """The words' character bigrams, or trigrams for Latin letters, which carry less meaning."""
    ngrams = set[str]()
    for word in _plain_words(query):
        text, size = (f" {word} ", 3) if word.isascii() else (word, 2)
        ngrams.update(text[start : start + size] for start in range(max(len(text) - size, 0) + 1))
    return ngrams
