"""What one index knows of its own language: its words, their neighbours and their spellings."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import islice

import numpy as np

from ltr.index.format.vocabulary import WORD_DF
from ltr.index.reader import Index
from ltr.index.scoring.search import docs_with
from ltr.query.phrases import docs_with_all, plain, searched_text, with_phrase
from ltr.query.spelling.bigrams import WordPairs
from ltr.query.spelling.lexicon import VERB, Lexicon
from ltr.storage import Array
from ltr.text.terms import spelling_of

_DOCS_TRIED, _DOCS_SCANNED, _DOCS_READ = 2_000, 100, 8
_CHARACTERS_READ = 5_000
_WORDS_REMEMBERED = 2_000
_KANA_AFTER_KANJI = "[ァ-ー㐀-鿿][ぁ-ゖ]+$"


class Vocabulary:
    """Each part is loaded when a query first needs it. Most queries need only the pairs."""

    def __init__(self, index: Index) -> None:
        self.index = index
        # One search needs the tokens of its query at several steps.
        self.tokens = lru_cache(maxsize=8)(index.analyser.tokens)
        self._spellings: dict[int, str | None] = {}
        self._term_ids: dict[str, int] = {}

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.index)

    @cached_property
    def pairs(self) -> WordPairs:
        return WordPairs(self.index)

    def warm_up(self) -> None:
        """Build or load the tables, so that no query waits for them."""
        _ = self.pairs, self.lexicon.beginning_with("あ")

    def term_ids(self, words: Collection[str]) -> list[int]:
        """As the index gives them. One query asks for the same few words at many steps."""
        # A full table is replaced and not emptied, because another thread may be reading it.
        if len(known := self._term_ids) > _WORDS_REMEMBERED:
            known = self._term_ids = {}
        if new := [word for word in words if word not in known]:
            known.update(zip(new, self.index.term_ids(new).tolist(), strict=True))
        return [known[word] for word in words]

    def word_df(self, term: int) -> int:
        """How many questions hold the term as a word. A compound is no word, so it has none."""
        return int(self.index.term_counts.item(term, WORD_DF)) if term >= 0 else 0

    def is_written(self, text: str, terms: Sequence[int]) -> bool:
        """Whether some question holds `text`, whose terms these are, in just this spelling."""
        docs = docs_with_all(self.index, terms, _DOCS_TRIED)[:_DOCS_SCANNED]
        # One of the first few questions usually settles it, and the others need not be scanned.
        parts = docs[:_DOCS_READ], docs[_DOCS_READ:]
        found = (doc for some in parts for doc in with_phrase(self.index, some, terms))
        texts = (searched_text(self.index.rows(doc[None])[0]) for doc in islice(found, _DOCS_READ))
        return any(_has(some, text) or _has(plain(some), text) for some in texts)

    def are_topics(self, terms: Array, *, verbs: bool) -> Array:
        """Whether each term is worth searching for: not so a stop word or a single character."""
        stop_words = self.index.analyser.stop_words
        fitting = [
            len(word) > 1 and word not in stop_words and (verbs or not VERB.fullmatch(word))
            for word in self.index.terms(np.maximum(terms, 0))
        ]
        return np.where(terms >= 0, np.array(fitting, bool), False)

    def spelling(self, term: int) -> str | None:
        """How a question writes the term: スズメバチ for 雀蜂, and "application" for its stem.

        None if it is found only in hidden keywords, which must not be shown.
        """
        if term not in self._spellings:
            self._spellings[term] = self._find_spelling(term)
        return self._spellings[term]

    def _find_spelling(self, term: int) -> str | None:
        (word,) = self.index.terms([term])
        for text in self._texts_with(term):
            if not word.isascii() and word in text:
                return word
            if tokens := [t for t in self.index.analyser.tokens(text, [word]) if t.word == word]:
                # The shortest form of an English stem is the plainest one.
                token = min(tokens, key=lambda token: len(token.surface))
                if word.isascii():
                    return plain(token.surface)
                # The written form of a verb, such as 燃え, may be no word by itself.
                surface = unicodedata.normalize("NFKC", token.surface)
                return surface if token.is_noun else spelling_of(word)
        return None

    def _texts_with(self, term: int) -> Iterator[str]:
        """Texts that are likely to hold the term. The first one nearly always does."""
        for find_docs in (self.pairs.example, partial(docs_with, self.index, most=_DOCS_READ)):
            for doc in find_docs(term):
                yield searched_text(self.index.rows(doc[None])[0])[:_CHARACTERS_READ]


def _has(text: str, part: str) -> bool:
    """Whether `text` has `part` with no more of its ending: 納付し is not in 納付して."""
    if not re.search(_KANA_AFTER_KANJI, part):
        return part in text
    at = text.find(part)
    while at >= 0 and "ぁ" <= text[at + len(part) : at + len(part) + 1] <= "ゖ":
        at = text.find(part, at + 1)
    return at >= 0
