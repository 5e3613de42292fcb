"""English: runs of letters and digits, without accents, stemmed by Snowball."""

import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import Stemmer

from ltr.text.analyser import END_OF_TEXT, Analyser, Analysis, Token
from ltr.text.codes import Kind, segments

# "Don't" and "2,000" stay whole.
_WORD = re.compile(r"[^\W_]+(?:(?:'+|(?<=\d),(?=\d{3}))[^\W_]+)*")
_ACCENT = re.compile("[\u0300-\u036f]")
_IS_NEGATION = re.compile(r"[a-z]+n't|cannot").fullmatch
# Question words and negations tell questions apart, and "us" is a country, so none is here.
_STOP_WORDS = frozenset(
    {"a", "am", "an", "and", "are", "as", "at", "be", "been", "but", "by", "did", "do", "does"}
    | {"for", "had", "has", "have", "i", "i'm", "i've", "if", "in", "into", "is", "it", "it's"}
    | {"me", "my", "of", "on", "or", "so", "such", "that", "the", "their", "then", "there"}
    | {"these", "they", "this", "to", "was", "we", "were", "will", "with", "you", "your"}
)
# Indexing every stop word would make whole sentences look long, and rank them too low. So one is
# indexed only where it may be a name or a noun. These are rare enough to be indexed anywhere.
_ALWAYS_INDEXED = {"am", "as", "be", "it", "me", "or", "so", "will"}
_BEFORE_NOUN = {"a", "an", "the", "my", "your", "his", "her", "our", "their"}
_SENTENCE_ENDS = f".?!:{END_OF_TEXT}"
_PUNCTUATION = "\"'“”‘()[],;.?!:"
_AS_NAME = "\x02"  # Stands before a piece whose stop word is indexed. `clean` removes it.


def _may_be_name(before: str, piece: str, after: str) -> bool:
    """Whether a stop word is used as in "Vitamin A", "the in thing", "AM radio" or "sold as is"."""
    if piece[0] != "I" or piece[1:2].isalpha():
        in_capitals = piece.isupper() and len(piece) > 1
        if in_capitals or (not piece.islower() and before[-1] not in _SENTENCE_ENDS):
            return True
    return before.lower() in _BEFORE_NOUN or after == END_OF_TEXT or piece[-1] in _PUNCTUATION


class EnglishAnalyser(Analyser):
    language_name = "English"
    packages = ("pystemmer",)
    context_mark = _AS_NAME
    stop_words = _STOP_WORDS

    def __init__(self, user_dictionary: str | None = None, cache: Path | None = None) -> None:
        super().__init__()
        self._stemmer = Stemmer.Stemmer("english", 0)
        self._stemmer_lock = threading.Lock()

    @staticmethod
    def fit(sample: str) -> float:
        return 1.0

    def analyse_query(self, text: str) -> Analysis:
        """A stop word in capitals is a name, as in "IT support", unless all is in capitals."""
        words, runs = self.analyse(text).words, _WORD.findall(text)
        names = {run.lower() for run in runs if run.isupper() and len(run) > 1}
        dropped = _STOP_WORDS if text.isupper() else _STOP_WORDS - names
        kept = [word for word in words if word not in dropped]
        return Analysis(
            kept or [run for run in map(str.lower, runs) if run in _STOP_WORDS] or words, []
        )

    def _cut(self, text: str) -> str:
        pieces = [END_OF_TEXT, *text.split(), END_OF_TEXT]
        return "".join(
            [
                f"{_AS_NAME}{piece} "
                if piece.strip(_PUNCTUATION).lower() in _STOP_WORDS
                and _may_be_name(before, piece, after)
                else f"{piece} "
                for before, piece, after in zip(pieces, pieces[1:], pieces[2:], strict=False)
            ]
        )

    def _piece_tokens(self, pieces: Sequence[str]) -> Iterator[list[Token]]:
        return (list(self._tokens_of(piece)) for piece in pieces)

    def _tokens_of(self, piece: str) -> Iterator[Token]:
        for start, end, text, kind in segments(piece):
            if kind is Kind.LITERAL:
                yield Token(start, end, text, text, text, True)
                continue
            for run in _WORD.finditer(text):
                span = (
                    (start + run.start(), start + run.end()) if kind is Kind.TEXT else (start, end)
                )
                folded = _ACCENT.sub("", unicodedata.normalize("NFKD", run[0]).casefold())
                for word in _WORD.findall(unicodedata.normalize("NFC", folded)):
                    term = self._term(word, piece[0] == _AS_NAME or kind is Kind.JOINED)
                    yield Token(*span, run[0], term, word, word not in _STOP_WORDS)

    def _term(self, word: str, may_be_name: bool) -> str:
        if word in _STOP_WORDS:
            return word if may_be_name or word in _ALWAYS_INDEXED else ""
        if _IS_NEGATION(word):
            return "not"
        with self._stemmer_lock:
            stem: str = self._stemmer.stemWord(word.replace(",", ""))
        return stem


ANALYSER = EnglishAnalyser
