"""The spans of a query that may be mistyped. This must be cheap, as most queries have none."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ltr.query.spelling.kana import HIRAGANA, KANJI
from ltr.query.spelling.lexicon import INFLECTED
from ltr.query.vocabulary import Vocabulary
from ltr.text.analyser import Token
from ltr.text.terms import affirmative, is_spelling

# Letters that touch digits or dots are part of a code or an address, and are never corrected.
LATIN_WORD = re.compile(
    r"(?<![0-9A-Za-zÀ-ū.#+/@_'-])[A-Za-zÀ-ū][A-Za-zÀ-ū'-]+(?![0-9A-Za-zÀ-ū#+/@_'-]|\.\w)"
)
# The keys of a kana whose vowel was not typed, which an input method leaves as letters: 住民h.
LOOSE_KEYS = "(?:[bdghjkmnprsz]y|[cs]h|ts|[bcdfghjkmnprstwyz])"
# Hiragana after a noun that end a phrase, and so are not the start of another word.
ENDING = re.compile(
    "(?:について|から|まで|など|って|だけ|だった|とき|する|した[いら]?|して|しない|します|できる|できない"
    "|できま[すせ]ん?|ありま[すせ]ん?|ある|ない|なし|あり|どこ|いつ|なに|いくら|ください|[でま]す"
    "|でしょう|けど"
    "|[のをはがにでとへもやかなだ])+"
)
# What commonly follows a verb or an adjective. The analyser finds rarer endings in any odd kana.
VERB_ENDING = re.compile(
    "う?(?:な(?:い|く|かっ|けれ|ら)|ま(?:す|した|せん|しょう)|た[いくら]?|ら?れる?|さ?せる?|[てで](?:い?る|い)?|よう|ちゃっ"
    "|で(?:す|した|しょう)|から|まで|けど|んだ|んです|[だずばのかがはもをにと])*"
)
_SENTENCE_END = re.compile(f"{ENDING.pattern}$|.{{7}}")
_JAPANESE_RUN = re.compile(
    rf"(?:[々ぁ-ゖァ-ヺー㐀-鿿豈-\ufaff]|"
    rf"(?:(?<![!-~À-ū]){LOOSE_KEYS}|(?<=[ぁ-ゖ])[aiueo])(?![!-~À-ū]))+"
)
_HAS_HIRAGANA = re.compile("[ぁ-ゖ]").search
# These may follow any noun, so a collection that lacks such a compound is no sign of a mistake.
_FREE_SUFFIXES = frozenset("用代費型内外屋中別前後時等化的式系側済製名数率先元感")
_LONGEST_SPAN = 40


class Span(NamedTuple):
    start: int
    end: int
    neighbours: tuple[int, int]  # The terms before and after it, or -1.


def plain_tokens(tokens: Sequence[Token]) -> list[Token]:
    """The tokens that cover each character once."""
    kept: list[Token] = []
    for token in tokens:
        if not is_spelling(token.word) and (not kept or token.start >= kept[-1].end):
            kept.append(token)
    return kept


def is_nominal(token: Token) -> bool:
    """Whether the token is a noun, or a part of one such as the suffix 証."""
    has_ending = _HAS_HIRAGANA(token.surface) or INFLECTED.fullmatch(affirmative(token.word))
    return bool(token.word) and (token.is_noun or not has_ending)


def suspect_spans(vocabulary: Vocabulary, text: str) -> Iterator[Span]:
    tokens = plain_tokens(vocabulary.tokens(text))
    words = [token for token in tokens if token.word]
    terms = dict(zip(words, vocabulary.term_ids([token.word for token in words]), strict=True))
    odd = _odd_tokens(vocabulary, terms)

    def span(start: int, end: int) -> Span:
        before = [term for token, term in terms.items() if token.end <= start][-1:]
        after = [term for token, term in terms.items() if token.start >= end][:1]
        return Span(start, end, (max(before, default=-1), max(after, default=-1)))

    runs = [run for run in _JAPANESE_RUN.finditer(text) if not run[0].isascii()]
    for run in runs:
        inside = [token for token in tokens if run.start() <= token.start < token.end <= run.end()]
        for phrase in _phrases(inside):
            part = _suspect_part(text, phrase, odd)
            if part and part[-1].end - part[0].start <= _LONGEST_SPAN:
                yield span(part[0].start, part[-1].end)
    for word in LATIN_WORD.finditer(text) if odd else ():
        is_odd = any(word.start() <= token.start < word.end() for token in odd)
        is_in_run = any(run.start() <= word.start() < run.end() for run in runs)
        is_code = not word[0][1:].islower() and not text.isupper()  # Such as LHR and iMac.
        if is_odd and not is_in_run and not is_code and len(word[0]) <= _LONGEST_SPAN:
            yield span(*word.span())


def _odd_tokens(vocabulary: Vocabulary, terms: dict[Token, int]) -> set[Token]:
    """The words that the collection lacks, and touching words that it does not have in a row."""
    odd = {token for token, term in terms.items() if term < 0}
    stop_words = vocabulary.index.analyser.stop_words
    for first, second in pairwise(terms):
        if first.end != second.start:
            if second.start - first.end == 1 and vocabulary.never_meet(terms[first], terms[second]):
                odd |= {token for token in (first, second) if KANJI.fullmatch(token.surface)}
            continue
        # A noun and a verb, as in 予約する, are often a pair that the collection lacks.
        are_alike = is_nominal(first) == is_nominal(second) or HIRAGANA.fullmatch(first.surface)
        if second.surface in _FREE_SUFFIXES and is_nominal(first):
            odd.discard(second)
        elif (
            are_alike
            and stop_words.isdisjoint((first.word, second.word))
            and not vocabulary.bigrams.are_linked(terms[first], terms[second])
        ):
            odd |= {first, second}
    return odd


def _phrases(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """A run of Japanese, cut where kanji or katakana follow a particle."""
    first = 0
    for at, (token, following) in enumerate(pairwise(tokens), 1):
        is_cut = not token.word and following.surface >= "ァ" and following.surface[0] != "ー"
        if is_cut and ENDING.fullmatch(token.surface) and at > first + 1:
            yield tokens[first:at]
            first = at
    if tokens:
        yield tokens[first:]


def _suspect_part(text: str, phrase: Sequence[Token], odd: set[Token]) -> Sequence[Token]:
    start, end = phrase[0].start, phrase[-1].end
    if re.fullmatch(r"(.)\1{2,}", text[start:end]):  # A key was held down, as in ああああ.
        return ()
    if HIRAGANA.fullmatch(text, start, end):
        if not text[start - 1 : start].isalnum():
            is_keyword = not (text[start - 1 : start] + text[end : end + 1]).strip(" ?")
            return phrase if is_keyword or odd.intersection(phrase) else ()
        # After digits or Latin letters, hiragana begin with a particle or an ending.
        return () if ENDING.fullmatch(text, start, end) else phrase[not phrase[0].word :]
    last = next((t for t in reversed(phrase) if not HIRAGANA.fullmatch(t.surface)), phrase[0])
    is_cut_off = is_nominal(last) and last.end < end and not text[end : end + 1].strip()
    if re.search("[a-z]", text[start:end]) or (
        is_cut_off and not _SENTENCE_END.match(text, last.end, end)
    ):
        return phrase
    # A verb or an adverb is often left in kana, but kana with a slip fall into several odd words.
    kana = [token for token in odd.intersection(phrase) if HIRAGANA.fullmatch(token.surface)]
    if len(kana) > 1 or any(t.is_noun or HIRAGANA.fullmatch(affirmative(t.word)) for t in kana):
        return phrase
    if not any(is_nominal(token) for token in odd.intersection(phrase)):
        return ()
    return phrase[: phrase.index(last) + 1] if is_nominal(last) else phrase
