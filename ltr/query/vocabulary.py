"""What one index knows of its own language: its words, their neighbours and their spellings."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ltr.index.reader import Index
from ltr.index.search import docs_with
from ltr.query.lexicon import VERB, Lexicon
from ltr.query.phrases import docs_with_phrase, plain, searched_text
from ltr.query.word_pairs import WordPairs
from ltr.storage import Array
from ltr.text.terms import spelling_of

_DOCS_TRIED, _DOCS_READ = 300, 8
_CHARACTERS_READ = 5_000
_KANA_AFTER_KANJI = re.compile("[ァ-ー㐀-鿿][ぁ-ゖ]+$")


class Vocabulary:
    """Each part is loaded when a query first needs it. Most queries need only the pairs."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._spellings: dict[int, str | None] = {}

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.index)

    @cached_property
    def pairs(self) -> WordPairs:
        return WordPairs(self.index)

    def warm_up(self) -> None:
        """Build or load the tables, so that no query waits for them."""
        _ = self.pairs, self.lexicon.beginning_with("あ")

    def is_written(self, text: str, terms: Sequence[int]) -> bool:
        """Whether some question holds `text`, whose terms these are, in just this spelling."""
        docs = docs_with_phrase(self.index, terms, _DOCS_TRIED)[:_DOCS_READ]
        # 納付し is not written in 納付して.
        pattern = re.escape(text) + "(?![ぁ-ゖ])" * bool(_KANA_AFTER_KANJI.search(text))
        return any(re.search(pattern, plain(searched_text(row))) for row in self.index.rows(docs))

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
        index, docs = self.index, docs_with(self.index, term)[:_DOCS_TRIED]
        (word,) = index.terms([term])
        shortest = docs[np.argsort(index.lengths[docs].sum(axis=1), kind="stable")[:_DOCS_READ]]
        texts = [searched_text(row)[:_CHARACTERS_READ] for row in index.rows(shortest)]
        if not word.isascii() and any(word in text for text in texts):
            return word
        tokens = (t for text in texts for t in index.analyser.tokens(text) if t.word == word)
        if word.isascii():  # The shortest form of a stem is the plainest one.
            return min((plain(token.surface) for token in tokens), key=len, default=None)
        if (token := next(tokens, None)) is None:
            return None
        # The written form of a verb, such as 燃え, may be no word by itself.
        return unicodedata.normalize("NFKC", token.surface) if token.is_noun else spelling_of(word)
