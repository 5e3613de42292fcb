"""Completions of a query that is being typed. They come only from the questions' own text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from ltr.index.scoring.search import Filter, allowed, top_k
from ltr.query.analysis import QueryAnalyser
from ltr.query.operators import hold_phrases, narrowed, parse
from ltr.query.phrases import docs_with_all, plain
from ltr.query.spelling.bigram_model import NOUN, PARTICLE
from ltr.query.spelling.correction import likeliest
from ltr.query.spelling.kana import HIRAGANA
from ltr.query.spelling.lattice import Path, lattices_of
from ltr.query.spelling.lexicon import INFLECTED
from ltr.query.spelling.spans import is_nominal, plain_tokens
from ltr.query.vocabulary import Vocabulary
from ltr.text.cleaning import clean

_LONGEST_QUERY, _LONGEST_WORD, _LONGEST_TITLE = 100, 24, 60
_MOST_WORDS, _QUESTIONS_READ = 3, 8
_PHRASES_CHECKED = 3  # Checking a phrase means reading some questions.
_WINDOW = 10  # The characters after a word in which the rest of its phrase is looked for.
_Word = tuple[str, tuple[int, ...]]  # A spelling and its terms.


def suggest(analyser: QueryAnalyser, text: str, limit: int, only: Filter | None) -> list[str]:
    """Whole queries: `text` with its last word completed, then the titles of questions that fit.

    Each finds a question that `only` and the operators of `text` allow.
    """
    vocabulary, index = analyser.vocabulary, analyser.index
    text = unicodedata.normalize("NFKC", clean(text[: _LONGEST_QUERY + 1])).lstrip()
    head, _, last = re.sub(r"\s+", " ", text).rpartition(" ")
    is_long = len(text) > _LONGEST_QUERY or len(last) > _LONGEST_WORD
    if not text or is_long or len(parse(last)) > 1 or not index.term_count:
        return []
    query = analyser.analyse(head, operators=True)
    head, only = query.corrected or head, narrowed(index, query, only)
    typed = [word for word in index.analyser.analyse_query(query.text).words if word in query.words]
    earlier = [term for term in vocabulary.term_ids(typed) if term >= 0]
    if not (words := _completions(vocabulary, last, earlier, only) if last else [("", ())]):
        return []

    (best, best_terms), others = words[0], [spelling for spelling, _ in words[1:]]
    if best == last and not HIRAGANA.fullmatch(last):  # ゴミ was chosen, so 込み was not meant.
        others = [word for word in others if word.startswith(last)]
    terms = np.array([*earlier, *best_terms], np.int32)
    docs, _ = top_k(
        index, terms, np.ones(len(terms)), _QUESTIONS_READ, scoring="bm25f", filter=only
    )
    docs = docs[hold_phrases(index, query, docs)]
    texts, rows = index.words(docs), index.rows(docs)
    first_lines = [" ".join((row["title"] or row["body"] or "").split()) for row in rows]
    longer = _longer_phrases(vocabulary, best, first_lines) if last else []
    phrases = [best, *longer[: limit // 2], *others]
    titles = [
        line
        for at, line in enumerate(first_lines)
        if len(line) <= _LONGEST_TITLE and set(terms.tolist()) <= set(texts.of(at, 0).tolist())
    ]
    queries = [f"{head} {phrase}".strip() for phrase in phrases if phrase] + titles
    return [query for query in dict.fromkeys(queries) if query != text.strip()][: max(limit, 0)]


def _completions(
    vocabulary: Vocabulary, typed: str, earlier: Sequence[int], only: Filter | None
) -> list[_Word]:
    """The words that `typed` is or begins, and that some question holds with the earlier ones."""
    index, neighbours = vocabulary.index, (earlier[-1] if earlier else -1, -1)
    lattices = lattices_of(vocabulary, typed, may_be_unfinished=True)
    for slips in (False, True):
        paths = []
        for lattice in lattices:
            edges = lattice.edges(slips=slips)
            edges = edges[(edges[:, 2] >= 0) | (edges[:, 3] == PARTICLE)]
            paths += lattice.paths(edges, neighbours)
        fitting = (
            path
            for path in likeliest(paths)
            if (not earlier and only is None)
            or allowed(index, only, docs_with_all(index, [*earlier, *path.terms])).any()
        )
        if words := list(islice(_as_written(vocabulary, fitting, bool(earlier)), _MOST_WORDS)):
            return words
    return []


def _as_written(vocabulary: Vocabulary, paths: Iterator[Path], verbs: bool) -> Iterator[_Word]:
    """The paths that are worth searching for, or that some question has in just that form."""
    analyser = vocabulary.index.analyser
    for place, path in enumerate(paths):
        is_phrase = len(path.steps) > 1
        if (is_phrase and place >= _PHRASES_CHECKED) or not (spelling := path.written()):
            continue
        if is_phrase:
            is_wanted = path.steps[-1].role == NOUN and vocabulary.is_written(
                plain(spelling), path.terms
            )
        else:
            tokens = [t for t in analyser.tokens(spelling) if t.word not in analyser.stop_words]
            is_verb = verbs and bool(INFLECTED.fullmatch(spelling))
            is_wanted = len(spelling) > 1 and (any(map(is_nominal, tokens)) or is_verb)
        if is_wanted:
            yield spelling, path.terms


def _longer_phrases(vocabulary: Vocabulary, word: str, lines: Sequence[str]) -> list[str]:
    """The runs of nouns in these lines that begin with `word`, the commonest first."""
    pattern = re.compile(f"{re.escape(word)}.{{0,{_WINDOW}}}", re.IGNORECASE)
    found = (pattern.search(unicodedata.normalize("NFKC", line)) for line in lines)
    windows, counts = Counter(match[0] for match in found if match), Counter[str]()
    for window, count in windows.items():
        end = len(word)
        for token in plain_tokens(vocabulary.tokens(window)):
            if token.start < end or (token.start == end and is_nominal(token)):
                end = max(end, token.end)
        if len(word) < end < len(word) + _WINDOW:
            counts[window[:end]] += count
    return [phrase for phrase, _ in counts.most_common()]
