"""What one index knows of its own language: its words, their neighbours and their spellings."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache

import numpy as np

from ltr.index.format.vocabulary import WORD_DF
from ltr.index.reader import Index
from ltr.query.phrases import docs_with_all, plain, searched_text, with_phrase
from ltr.query.spelling.bigram_model import BigramModel
from ltr.query.spelling.kana import HIRAGANA
from ltr.query.spelling.lexicon import INFLECTED, Lexicon, common_rank, common_words
from ltr.storage import Array
from ltr.text.cleaning import TO_HIRAGANA
from ltr.text.terms import spelling_of

_DOCS_SCANNED, _DOCS_READ = 100, 8
_FAR_MORE = 2.5
_CHARACTERS_READ, _WORDS_REMEMBERED = 5_000, 2_000


class Vocabulary:
    """Each part is loaded when a query first needs it. Most queries need only the bigrams."""

    def __init__(self, index: Index) -> None:
        self.index = index
        # One search needs the tokens of its query at several steps.
        self.tokens = lru_cache(maxsize=32)(index.analyser.tokens)
        self._spellings: dict[int, str | None] = {}
        self._term_ids: dict[str, int] = {}

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.index)

    @cached_property
    def bigrams(self) -> BigramModel:
        return BigramModel(self.index)

    def warm_up(self) -> None:
        """Build or load the tables, so that no query waits for them."""
        _ = self.bigrams, self.lexicon.find("あ", outside=True), common_words("en")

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

    def cost_in_language(self, word: str) -> float:
        """The negative log of a word's frequency in general use. Infinite if it is not common."""
        return common_words("en" if word.isascii() else "ja").cost(word)

    def is_word(self, typed: str) -> bool:
        """Whether this is a spelling of the analyser's dictionary, or of common English."""
        is_english = typed.isascii() and self.cost_in_language(typed) < math.inf
        return is_english or self.index.analyser.is_word(typed)

    def go_together(self, one: int, other: int) -> bool:
        """Whether two terms are neighbours, or share far more questions than chance would give."""
        if self.bigrams.are_linked(one, other) or self.bigrams.are_linked(other, one):
            return True
        shared = len(docs_with_all(self.index, [one, other]))
        by_chance = self.word_df(one) * self.word_df(other) / self.index.size
        return shared > 1 + _FAR_MORE * by_chance

    def never_meet(self, one: int, other: int) -> bool:
        """Whether both terms are in the collection, but no question has the two."""
        # Common terms surely meet, and their lists of questions are slow to compare.
        by_chance = self.word_df(one) * self.word_df(other) / self.index.size
        return 0 < by_chance < _FAR_MORE and not len(docs_with_all(self.index, [one, other]))

    def is_written(self, text: str, terms: Sequence[int]) -> bool:
        """Whether some question holds `text`, whose terms these are, in just this spelling."""
        docs = self.first_docs(terms, _DOCS_SCANNED)
        rows = self.index.rows(with_phrase(self.index, docs, terms)[:_DOCS_READ])
        # 納付し is not written in 納付して, whose ending goes on.
        is_inflected = bool(re.search("[ァ-ー㐀-鿿][ぁ-ゖ]+$", text))
        search = re.compile(re.escape(text) + "(?![ぁ-ゖ])" * is_inflected).search
        return any(search(some) or search(plain(some)) for some in map(searched_text, rows))

    def spelling(self, term: int) -> str | None:
        """How a question writes the term: スズメバチ for 雀蜂, and "application" for its stem.

        None if it is found only in hidden keywords, which must not be shown.
        """
        if term < -1:
            return common_words("ja").terms[int(common_rank(term))]
        if term not in self._spellings:
            self._spellings[term] = self._find_spelling(term)
        return self._spellings[term]

    def _find_spelling(self, term: int) -> str | None:
        analyser, (word,) = self.index.analyser, self.index.terms([term])
        written, in_hiragana = spelling_of(word), None
        for doc in self.first_docs([term], _DOCS_READ):
            text = searched_text(self.index.rows(doc[None])[0])[:_CHARACTERS_READ]
            if not word.isascii() and written in text:
                return written
            tokens = [token for token in analyser.tokens(text, [word]) if token.word == word]
            # The shortest form of an English stem is the plainest one.
            for token in sorted(tokens, key=lambda token: len(token.surface))[:1]:
                surface = unicodedata.normalize("NFKC", token.surface)
                if HIRAGANA.fullmatch(surface):  # Another question may have it in kanji.
                    readings = (one.translate(TO_HIRAGANA) for one in analyser.readings(written))
                    in_hiragana = next((one for one in readings if one[0] == surface[0]), written)
                elif token.is_noun or not (inflected := INFLECTED.fullmatch(written)):
                    return surface.lower() if word.isascii() else surface
                else:  # A verb's form, such as 貼っ, is no word by itself, and its term is 張る.
                    form = re.sub("[ぁ-ゖ]+$", "", surface) + inflected[2]
                    return form if analyser.analyse(form).words == [written] else written
        return in_hiragana

    def first_docs(self, terms: Sequence[int], count: int) -> Array:
        """Docs that hold these terms, in the order of their ids, which no update changes."""
        docs = docs_with_all(self.index, terms)
        if len(docs) > count:
            docs = docs[self.index.id_order[docs].argpartition(count)[:count]]
        return docs[np.argsort(self.index.id_order[docs])]
