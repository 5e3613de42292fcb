"""The Japanese analyser: Sudachi reads each text whole."""

import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from sudachipy import Morpheme, SplitMode

from ltr.text.analyser import Analyser, Analysis, Token
from ltr.text.cleaning import HIRAGANA, TO_HIRAGANA, TO_KATAKANA, clean
from ltr.text.languages.ja.grammar import EXISTS, IS_ABSENT
from ltr.text.languages.ja.units import Unit, UnitReader, normal_form, sudachi_config
from ltr.text.terms import NEGATED, affirmative, is_spelling, spelling_of, spelling_term
from ltr.text.user_dictionary import open_dictionary

# Sudachi accepts 65,535 bytes after normalisation, which turns a character into 33 at most.
_LONGEST = 1_900
# A longer text is cut after a sentence if it can be, or else after a space or a particle.
_PIECE = re.compile(
    "(?s)" + "|".join(f".{{1,{_LONGEST - 1}}}{end}" for end in (r"\Z", "[。\n]", r"[\s、をの]", ""))
)
_KEY_FIELDS: Any = {"pos", "reading_form", "synonym_group_ids"}
_REMEMBERED_TEXTS = 2_000
_SCRIPT = "[ぁ-ヿ㐀-鿿ｦ-ﾟ]+"  # Compiled only when it is used, because that takes milliseconds.
# Text counts as Japanese above this share of Japanese characters. It is low because
# programmers' posts are mostly code, and Sudachi can also read English words.
_SCRIPT_SHARE = 0.05
_KANJI = re.compile("[㐀-鿿豈-\ufaff\U00020000-\U0003134f]")
_IS_SHORT_KANA = re.compile("[ぁ-ゖ]{2,4}|[ァ-ヶ]{2,4}").fullmatch
# "Please tell me" says nothing of the topic, although 教える and 知る do elsewhere.
_REQUEST = re.compile("教えて(?:ください|下さい|ほしい|欲しい|(?=[い頂も貰く])|$)|知りたい")
# People leave out the second half of these units' names.
_SHORT_UNITS = {"キロ": ["km", "kg"], "ミリ": ["mm", "ml"], "メガ": ["mb"], "ギガ": ["gb"]}
_SHORT_UNITS |= {symbol: [name] for name, symbols in _SHORT_UNITS.items() for symbol in symbols}
_SHORTEST_LATIN_INSIDE, _LONGEST_STEM = 3, 3


def _pieces(text: str) -> list[str]:
    return [text] if len(text) < _LONGEST else _PIECE.findall(text)


class JapaneseAnalyser(Analyser):
    language_name = "Japanese"
    packages = ("sudachipy", "sudachidict-core")
    takes_user_dictionary = True
    gram_size = 2
    # Normal forms of words that say nothing of the topic, unlike the pronouns 彼 and 彼女.
    stop_words = frozenset(
        {"私", "僕", "俺", "貴方", "我々", "此れ", "其れ", "彼れ", "此処", "そこ", "彼処"}
        | {"此方", "其方", "彼方", "何", "どこ", "いつ", "誰"}
        | {"どれ", "どちら", "どっち", "どなた", "及び", "並びに", "又", "且つ", "但し", "猶"}
        | {"御", "下さる", "頂く", "事", "よう", "どう"}
    )

    def __init__(self, user_dictionary: str | None = None, cache: Path | None = None) -> None:
        super().__init__(user_dictionary)
        self.dictionary = open_dictionary(sudachi_config(), user_dictionary, cache)
        self._units = UnitReader(self.dictionary)
        # A search reads its query several times, and the same results are shown again and again.
        self._remembered = lru_cache(_REMEMBERED_TEXTS)(self._units_and_starts)
        self._is_noun = self.dictionary.pos_matcher(lambda pos: pos[0] == "名詞")

    @staticmethod
    def fit(sample: str) -> float:
        japanese = sum(map(len, re.findall(_SCRIPT, sample)))
        return japanese / (_SCRIPT_SHARE * len(sample)) if sample else 2.0

    def read_terms(self, cleaned: str) -> str:
        pieces = (self._units.read(piece)[1] for piece in _pieces(cleaned))
        return "".join([unit.line for units in pieces for unit in units])

    def analyse(self, text: str) -> Analysis:
        pieces = (self._remembered(piece)[0] for piece in _pieces(clean(text)))
        return Analysis.of("".join(unit.line for units in pieces for unit in units))

    def read_tokens(self, cleaned: str, near: Collection[str] | None) -> Iterator[Token]:
        origin, wanted = 0, set(near or ())
        for piece in _pieces(cleaned):
            last = len(piece)
            for unit, start in zip(*self._remembered(piece), strict=True):
                if near is None or not wanted.isdisjoint(unit.line.split()):
                    for token in unit.tokens:
                        # A unit is remembered by its entry, which ーー and ー share.
                        first, end = (
                            min(start + token.start, last - 1),
                            min(start + token.end, last),
                        )
                        yield Token(origin + max(first, 0), origin + end, *token[2:])
            origin += last

    def _units_and_starts(self, piece: str) -> tuple[list[Unit], Sequence[int]]:
        morphemes, units = self._units.read(piece)
        return units, array("H", map(Morpheme.begin, morphemes))

    def analyse_query(self, text: str) -> Analysis:
        query = super().analyse_query(_REQUEST.sub(" ", text))
        if query.words or (query := super().analyse_query(text)).words:
            return query
        # Alone, the noun しか looks like a particle. It is then searched for as it is spelled.
        return Analysis([spelling_term(w) for w in text.split() if self._units.is_kana_noun(w)], [])

    def readings(self, word: str) -> list[str]:
        entries = [e for e in self.dictionary.lookup(word[:_LONGEST]) if e.reading_form()]
        # In names, a single kanji may be read in almost any way.
        common = [entry for entry in entries if entry.part_of_speech()[1] != "固有名詞"]
        found = [entry.reading_form() for entry in (len(word) == 1 and common) or entries]
        return list(dict.fromkeys(found)) or [self.reading(word)]

    def is_word(self, typed: str) -> bool:
        return self._units.is_word(typed[:_LONGEST])

    def subfield_keys(self, term: str) -> list[str]:
        word = spelling_of(term)
        if is_spelling(term):
            return super().subfield_keys(word)
        tokenizer = self.dictionary.tokenizer(SplitMode.C, _KEY_FIELDS)
        units = [*tokenizer.tokenize(word[:_LONGEST])]
        keys: list[str] = []
        reading = "r"
        if len(units) == 1:
            keys += map("s{}".format, units[0].synonym_group_ids())
        for unit in units:
            reading += unit.reading_form() or unit.surface()
        keys.append(reading)
        if units and self._is_noun(units[-1]):
            keys.append("n" + word)
        keys += map("k".__add__, _KANJI.findall(word))
        keys += self.gram_keys(word)
        # A negated word shares no key with its affirmative form. Otherwise a short question
        # that says the opposite would rank first.
        return list(dict.fromkeys(keys if word == term else [key + NEGATED for key in keys]))

    def inside_keys(self, word: str) -> list[str]:
        if len(word) == 1:
            return ["k" + word] if _KANJI.match(word) else []
        return [] if word.isascii() and len(word) < _SHORTEST_LATIN_INSIDE else self.gram_keys(word)

    def opposites(self, word: str) -> list[str]:
        if word in (EXISTS, IS_ABSENT):
            return [IS_ABSENT if word == EXISTS else EXISTS]
        return [affirmative(word) if word.endswith(NEGATED) else word + NEGATED]

    def alternatives(self, typed: str) -> list[str]:
        spellings = [typed]
        if _IS_SHORT_KANA(typed):  # ごみ and ゴミ are two words to the dictionary.
            spellings = [typed.translate(TO_HIRAGANA), typed.translate(TO_KATAKANA)]
        spellings += _SHORT_UNITS.get(typed, [])
        # Inflected forms are left out: nobody who types ごみ means the verb 込む.
        found = self.dictionary.lookup(typed)
        entries = [e for e in found if e.part_of_speech()[5].startswith(("*", "終止形"))]
        return [*spellings, *map(spelling_term, spellings), *map(normal_form, entries)]

    def completions(self, fragment: str) -> list[str]:
        """貼 gives 張る, which is the normal form of 貼る. 年前 gives 年 and 前, as in 5年前."""
        may_be_stem = _KANJI.match(fragment[-1:]) or _IS_SHORT_KANA(fragment)
        if len(fragment) > _LONGEST_STEM or not may_be_stem:
            return []
        # Most of these are no word, and a list is quicker to test than to loop over.
        found = filter(len, map(self.dictionary.lookup, map(fragment.__add__, HIRAGANA)))
        forms = {entry.dictionary_form() for entries in found for entry in entries}
        words = self.analyse(" ".join(sorted(forms))).words if forms else []
        signed = [word + sign for word in words for sign in ("", NEGATED)]
        return signed + self.analyse("5" + fragment).words[1:]
