"""The Japanese analyser: text to pieces, pieces to segments, and segments to terms."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress, count
from pathlib import Path
from typing import TYPE_CHECKING

from sudachipy import Dictionary, SplitMode

from ltr.text.analyser import Analyser, Analysis, Token
from ltr.text.codes import CodeSpan, Kind
from ltr.text.kana_tables import HIRAGANA, TO_HIRAGANA, TO_KATAKANA
from ltr.text.languages.ja import separators
from ltr.text.languages.ja.pieces import LONGEST_PIECE, STAND_IN_NOUN
from ltr.text.languages.ja.units import EXISTS, IS_ABSENT, UnitReader, normal_form, sudachi_config
from ltr.text.terms import NEGATED, affirmative, is_spelling, spelling_of, spelling_term
from ltr.text.user_dictionary import entry_words, open_dictionary

if TYPE_CHECKING:
    from ltr.text.languages.ja.cutter import Cutter

_SCRIPT = "[ぁ-ヿ㐀-鿿ｦ-ﾟ]+"  # Compiled only when it is used, because that takes milliseconds.
# Text counts as Japanese above this share of Japanese characters. It is low because
# programmers' posts are mostly code, and Sudachi can also read English words.
_SCRIPT_SHARE = 0.05
_KANJI = re.compile("[㐀-鿿豈-\ufaff\U00020000-\U0003134f]")
_IS_SHORT_KANA = re.compile("[ぁ-ゖ]{2,4}|[ァ-ヶ]{2,4}").fullmatch
# "Please tell me" says nothing of the topic, although 教える and 知る do elsewhere.
_REQUEST = re.compile("教えて(?:ください|下さい|ほしい|欲しい|(?=[い頂も貰く])|$)|知りたい")
_SHORTEST_LATIN_INSIDE, _LONGEST_STEM = 3, 3


class _PerThread(threading.local):
    def __init__(self, dictionary: Dictionary) -> None:
        self.tokenizer = dictionary.tokenizer(
            SplitMode.C, {"pos", "reading_form", "synonym_group_ids"}
        )


def _texts_to_read(divided: Iterable[list[CodeSpan]]) -> list[str]:
    return list({s.text for segments in divided for s in segments if s.kind is not Kind.LITERAL})


def _joined_line(segments: list[CodeSpan], lines: dict[str, str]) -> str:
    """The terms of a piece, from the line of terms of each of its segments."""
    terms: list[str] = []
    for _, _, text, kind in segments:
        found = [text] if kind is Kind.LITERAL else lines[text].split()
        terms += [term for term in found if kind is not Kind.JOINED or term not in terms]
    return "".join([term + " " for term in terms])


class JapaneseAnalyser(Analyser):
    language_name = "Japanese"
    packages = ("sudachipy", "sudachidict-core")
    takes_user_dictionary = True
    gram_size = 2
    context_mark = STAND_IN_NOUN
    # Normal forms of words that say nothing of the topic, unlike the pronouns 彼 and 彼女.
    stop_words = frozenset(
        {"私", "僕", "俺", "貴方", "我々", "此れ", "其れ", "彼れ", "此処", "そこ", "彼処"}
        | {"此方", "其方", "彼方", "何", "どこ", "いつ", "誰"}
        | {"どれ", "どちら", "どっち", "どなた", "及び", "並びに", "又", "且つ", "但し", "猶"}
        | {"御", "下さる", "頂く", "事", "よう", "どう"}
    )

    def __init__(self, user_dictionary: str | None = None, cache: Path | None = None) -> None:
        super().__init__()
        self.dictionary = open_dictionary(sudachi_config(), user_dictionary, cache)
        self._user_dictionary = user_dictionary
        self._units = UnitReader(self.dictionary)
        self._for_terms = _PerThread(self.dictionary)
        self._is_noun = self.dictionary.pos_matcher(lambda pos: pos[0] == "名詞")

    @staticmethod
    def fit(sample: str) -> float:
        japanese = sum(map(len, re.findall(_SCRIPT, sample)))
        return japanese / (_SCRIPT_SHARE * len(sample)) if sample else 2.0

    @cached_property
    def _cutter(self) -> "Cutter":
        # A worker that only reads pieces starts sooner without numba.
        from ltr.text.languages.ja.cutter import Cutter

        return Cutter(entry_words(self._user_dictionary or ""))

    def _cut(self, text: str) -> str:
        return self._cutter.cut(text)

    def _segments(self, piece: str) -> list[CodeSpan]:
        return list(separators.segments(piece, self.is_word))

    def piece_lines(self, pieces: Sequence[str]) -> list[str]:
        """The words of `_piece_tokens` and the compounds, without the cost of making tokens."""
        numbers = compress(count(), map(separators.MAY_BE_DIVIDED, pieces))
        divided = {number: self._segments(pieces[number]) for number in numbers}
        whole = list(pieces)
        for number in divided:
            whole[number] = ""
        parts = _texts_to_read(divided.values())
        lines = self._units.lines(whole + parts)
        part_lines = dict(zip(parts, lines[len(whole) :], strict=True))
        for number, segments in divided.items():
            lines[number] = _joined_line(segments, part_lines)
        return lines[: len(whole)]

    def _piece_tokens(self, pieces: Sequence[str]) -> Iterator[list[Token]]:
        divided = [
            self._segments(piece)
            if separators.MAY_BE_DIVIDED(piece)
            else [CodeSpan(0, len(piece), piece, Kind.TEXT)]
            for piece in pieces
        ]
        texts = _texts_to_read(divided)
        read = dict(zip(texts, self._units.tokens(texts), strict=True))
        for segments in divided:
            tokens: list[Token] = []
            for start, end, text, kind in segments:
                if kind is Kind.LITERAL:
                    tokens.append(Token(start, end, text, text, text, True))
                elif kind is Kind.JOINED:
                    given = {token.word for token in tokens}
                    new = [token for token in read[text] if token.word not in given]
                    tokens += [token._replace(start=start, end=end) for token in new]
                else:
                    tokens += [Token(start + t.start, start + t.end, *t[2:]) for t in read[text]]
            yield tokens

    def analyse_query(self, text: str) -> Analysis:
        query = super().analyse_query(_REQUEST.sub(" ", text))
        if query.words or (query := super().analyse_query(text)).words:
            return query
        # Alone, the noun しか looks like a particle. It is then searched for as it is spelled.
        return Analysis([spelling_term(w) for w in text.split() if self._units.is_kana_noun(w)], [])

    def readings(self, word: str) -> list[str]:
        entries = [e for e in self.dictionary.lookup(word[:LONGEST_PIECE]) if e.reading_form()]
        # In names, a single kanji may be read in almost any way.
        common = [entry for entry in entries if entry.part_of_speech()[1] != "固有名詞"]
        found = [entry.reading_form() for entry in (len(word) == 1 and common) or entries]
        return list(dict.fromkeys(found)) or [self.reading(word)]

    def is_word(self, typed: str) -> bool:
        return len(self.dictionary.lookup(typed[:LONGEST_PIECE])) > 0

    def subfield_keys(self, term: str) -> list[str]:
        word = spelling_of(term)
        if is_spelling(term):
            return super().subfield_keys(word)
        units = [*self._for_terms.tokenizer.tokenize(word[:LONGEST_PIECE])]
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
