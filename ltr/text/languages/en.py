"""English: runs of letters and digits, without accents, stemmed by Snowball."""

import re
import threading
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import starmap
from pathlib import Path

import Stemmer

from ltr.text import codes
from ltr.text.analyser import Analyser, Analysis, Token
from ltr.text.codes import CodePart, PartKind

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
_SENTENCE_ENDS = ".?!:"
_PUNCTUATION = "\"'“”‘()[],;.?!:"
_REMEMBERED_PIECES = 100_000


def _may_be_name(before: str, piece: str, after: str) -> bool:
    """Whether a stop word is used as in "Vitamin A", "the in thing", "AM radio" or "sold as is"."""
    if piece[0] != "I" or piece[1:2].isalpha():
        in_capitals = piece.isupper() and len(piece) > 1
        if in_capitals or (not piece.islower() and before[-1] not in _SENTENCE_ENDS):
            return True
    return before.lower() in _BEFORE_NOUN or not after or piece[-1] in _PUNCTUATION


def _pieces(text: str) -> list[tuple[str, bool]]:
    """What stands between spaces, and whether it is a stop word that may be a name."""
    pieces = [".", *text.split(), ""]
    return [
        (at, at.strip(_PUNCTUATION).lower() in _STOP_WORDS and _may_be_name(before, at, after))
        for before, at, after in zip(pieces, pieces[1:], pieces[2:], strict=False)
    ]


def _parts(piece: str) -> Iterator[CodePart]:
    """The parts of the piece's codes, and the text between them."""
    position = 0
    for code in codes.find(piece):
        yield CodePart(position, code.start(), piece[position : code.start()], PartKind.TEXT)
        yield from codes.parts(code)
        position = code.end()
    yield CodePart(position, len(piece), piece[position:], PartKind.TEXT)


class EnglishAnalyser(Analyser):
    language_name = "English"
    packages = ("pystemmer",)
    stop_words = _STOP_WORDS

    def __init__(self, user_dictionary: str | None = None, cache: Path | None = None) -> None:
        super().__init__()
        self._stemmer = Stemmer.Stemmer("english", 0)
        self._stemmer_lock = threading.Lock()
        self._terms_of = lru_cache(_REMEMBERED_PIECES)(self._piece_terms)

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

    def read_terms(self, cleaned: str) -> str:
        return "".join(starmap(self._terms_of, _pieces(cleaned)))

    def read_tokens(self, cleaned: str, near: Collection[str] | None) -> Iterator[Token]:
        end, wanted = 0, set(near or ())
        for piece, is_name in _pieces(cleaned):
            start = cleaned.index(piece, end)
            end = start + len(piece)
            if near is None or not wanted.isdisjoint(self._terms_of(piece, is_name).split()):
                for token in self._piece_tokens(piece, is_name):
                    yield Token(start + token.start, start + token.end, *token[2:])

    def _piece_terms(self, piece: str, is_name: bool) -> str:
        return "".join(t.word + " " for t in self._piece_tokens(piece, is_name) if t.word)

    def _piece_tokens(self, piece: str, is_name: bool) -> Iterator[Token]:
        for start, end, text, kind in _parts(piece):
            if kind is PartKind.LITERAL:
                yield Token(start, end, text, text, text, True)
                continue
            for run in _WORD.finditer(text):
                span = (
                    (start + run.start(), start + run.end())
                    if kind is PartKind.TEXT
                    else (start, end)
                )
                folded = _ACCENT.sub("", unicodedata.normalize("NFKD", run[0]).casefold())
                for word in _WORD.findall(unicodedata.normalize("NFC", folded)):
                    term = self._term(word, is_name or kind is PartKind.JOINED)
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
