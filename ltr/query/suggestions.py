"""Completions of a query that is being typed. They come only from the questions' own text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from ltr.index.scoring.search import top_k
from ltr.query.phrases import docs_with_all, plain
from ltr.query.spelling.correction import correct
from ltr.query.spelling.decoding import Reading, readings_of, written
from ltr.query.spelling.lexicon import VERB
from ltr.query.spelling.span import is_nominal, plain_tokens, stretches_of
from ltr.query.vocabulary import Vocabulary
from ltr.text.cleaning import clean

_LONGEST_QUERY, _LONGEST_WORD, _LONGEST_TITLE = 100, 24, 60
_READINGS_TRIED, _MOST_WORDS, _QUESTIONS_READ, _DOCS_TRIED = 8, 3, 8, 1_000
_PHRASES_CHECKED = 3  # Checking a phrase means reading some questions.
_WINDOW = 10  # The characters after a word in which the rest of its phrase is looked for.


class _Word(NamedTuple):
    spelling: str
    terms: tuple[int, ...]


def suggest(vocabulary: Vocabulary, text: str, limit: int) -> list[str]:
    """Whole queries: `text` with its last word completed, then the titles of questions that fit."""
    index = vocabulary.index
    text = unicodedata.normalize("NFKC", clean(text[: _LONGEST_QUERY + 1])).lstrip()
    head, _, last = re.sub(r"\s+", " ", text).rpartition(" ")
    if not text or len(text) > _LONGEST_QUERY or len(last) > _LONGEST_WORD:
        return []
    earlier: list[int] = []
    if head:
        head = correct(vocabulary, head, None).text
        terms = index.term_ids(index.analyser.analyse_query(head).words)
        earlier = terms[terms >= 0].tolist()
    words = _completions(vocabulary, last, earlier) if last else [_Word("", ())]
    if not words:
        return []

    terms = np.array([*earlier, *words[0].terms], np.int32)
    docs, _ = top_k(index, terms, np.ones(len(terms)), _QUESTIONS_READ, scoring="bm25f")
    texts, rows = index.words(docs), index.rows(docs)
    first_lines = [" ".join((row["title"] or row["body"] or "").split()) for row in rows]
    longer = _longer_phrases(vocabulary, words[0].spelling, first_lines) if last else []
    phrases = [words[0].spelling, *longer[: limit // 2], *(word.spelling for word in words[1:])]
    titles = [
        line
        for at, line in enumerate(first_lines)
        if len(line) <= _LONGEST_TITLE and set(terms.tolist()) <= set(texts.of(at, 0).tolist())
    ]
    queries = [f"{head} {phrase}".strip() for phrase in phrases if phrase] + titles
    return [query for query in dict.fromkeys(queries) if query != text.strip()][: max(limit, 0)]


def _completions(vocabulary: Vocabulary, typed: str, earlier: Sequence[int]) -> list[_Word]:
    """The words that `typed` is or begins, and that some question holds with the earlier ones."""
    index, after = vocabulary.index, earlier[-1] if earlier else -1
    stretches = stretches_of(index, typed, may_be_unfinished=True)
    is_written = cache(vocabulary.is_written)  # The pass with slips meets the same phrases again.
    for slips in (False, True):
        readings = readings_of(vocabulary, stretches, slips=slips, completing=True, after=after)
        fitting = (
            reading
            for reading in readings[:_READINGS_TRIED]
            if not earlier or len(docs_with_all(index, [*earlier, *reading.terms], _DOCS_TRIED))
        )
        if words := list(islice(_as_written(vocabulary, fitting, is_written), _MOST_WORDS)):
            return words
    return []


def _as_written(
    vocabulary: Vocabulary,
    readings: Iterable[Reading],
    is_written: Callable[[str, tuple[int, ...]], bool],
) -> Iterator[_Word]:
    """The readings that are nouns or verbs, or phrases that some question has in just that form."""
    for place, reading in enumerate(readings):
        if len(reading.terms) > 1 and place >= _PHRASES_CHECKED:
            continue
        if -1 in reading.terms or not (spelling := written(vocabulary, reading)):
            continue
        if len(reading.terms) > 1:
            is_real = is_written(plain(spelling), reading.terms)
        else:
            tokens = vocabulary.index.analyser.tokens(spelling)
            is_real = any(map(is_nominal, tokens)) or bool(VERB.fullmatch(spelling))
        if is_real:
            yield _Word(spelling, reading.terms)


def _longer_phrases(vocabulary: Vocabulary, word: str, lines: Sequence[str]) -> list[str]:
    """The runs of nouns in these lines that begin with `word`, the commonest first."""
    pattern = re.compile(f"{re.escape(word)}.{{0,{_WINDOW}}}", re.IGNORECASE)
    found = (pattern.search(unicodedata.normalize("NFKC", line)) for line in lines)
    windows, counts = Counter(match[0] for match in found if match), Counter[str]()
    # One analysis of all the windows is much quicker than one of each.
    tokens = plain_tokens(vocabulary.index.analyser.tokens("\n".join(windows)))
    noun_ends = {token.start: token.end for token in tokens if is_nominal(token)}
    start = 0
    for window, count in windows.items():
        end = start + len(word)
        end = next((token.end for token in tokens if token.start < end <= token.end), end)
        while end in noun_ends:
            end = noun_ends[end]
        if len(word) < end - start < len(word) + _WINDOW:
            counts[window[: end - start]] += count
        start += len(window) + 1
    return [phrase for phrase, _ in counts.most_common()]
