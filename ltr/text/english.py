"""English: runs of letters and digits, a short stop list, and the Snowball stemmer."""

import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import Stemmer

from ltr.text.analyser import Analyser, Span, gram_keys

# Combining accents stay with their letter; `c++`, `c#` and `don't` stay whole.
_WORD = re.compile(r"[^\W_]+(?:['\u0300-\u036f]+[^\W_]+)*(?:(?:\+\+|#)(?!\w))?")
_ACCENT = re.compile("[\u0300-\u036f]")
# Question words and negations tell questions apart, and `us` is a country: they are kept.
_STOP_WORDS = frozenset(
    {"a", "am", "an", "and", "are", "as", "at", "be", "been", "but", "by", "did", "do", "does"}
    | {"for", "had", "has", "have", "i", "i'm", "i've", "if", "in", "into", "is", "it", "it's"}
    | {"me", "my", "of", "on", "or", "so", "such", "that", "the", "their", "then", "there"}
    | {"these", "they", "this", "to", "was", "we", "were", "will", "with", "you", "your"}
)


class EnglishAnalyser(Analyser):
    def __init__(self) -> None:
        self._stemmer = Stemmer.Stemmer("english", 0)
        self._stemmer_lock = threading.Lock()
        self._terms_of = lru_cache(maxsize=500_000)(self._stemmed)

    def view_keys(self, term: str) -> list[str]:
        return list(dict.fromkeys(gram_keys(term, 3)))

    def _stemmed(self, token: str) -> tuple[str, ...]:
        folded = _ACCENT.sub("", unicodedata.normalize("NFKD", token).casefold())
        words = _WORD.findall(unicodedata.normalize("NFC", folded))
        with self._stemmer_lock:
            return tuple(self._stemmer.stemWord(word) for word in words if word not in _STOP_WORDS)

    def _marked_terms(self, texts: Sequence[str]) -> list[list[str]]:
        return [list(chain.from_iterable(map(self._terms_of, _WORD.findall(t)))) for t in texts]

    def _spans(self, text: str) -> Iterator[Span]:
        for token in _WORD.finditer(text):
            for word in self._terms_of(token[0]):
                yield token.start(), token.end(), word
