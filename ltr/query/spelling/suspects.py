"""The stretches of a query that may be mistyped. This must be cheap, as most queries have none."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from ltr.query.spelling.span import HIRAGANA, KANJI, LATIN_WORD, PENDING_KEYS, is_nominal
from ltr.query.vocabulary import Vocabulary
from ltr.text.analyser import Token

_JAPANESE_RUN = re.compile("[々ぁ-ゖァ-ヺー㐀-鿿豈-\ufaff]+")
_ENDS_WITH_KEYS = re.compile(_JAPANESE_RUN.pattern + PENDING_KEYS.pattern)
# Hiragana after a noun that end a phrase, and so are not the start of an unfinished word.
_ENDING = re.compile(
    "(?:[のをはがにでとへもやかな]|から|まで|など|って|だけ|だ|だった|[でま]す|について|とき|する|した|したい"
    "|して|したら|しない|します|できる|できない|できま[すせ]ん?|ありま[すせ]ん?|ある|ない|なし|あり"
    "|どこ|いつ|なに|いくら|ください)+"
)
_PARTICLE_IN_CLAUSE = re.compile(r"(?<=[ァ-ー㐀-鿿])[をはがにでも]\S{3}")
_LONG_ENDING = re.compile("[ァ-ー㐀-鿿](?:[ぁ-ゖ]{7}|[ぁ-ゖ]+[、。?!])")
# These may follow any noun, so a collection that lacks such a compound is no sign of a mistake.
_FREE_SUFFIXES = frozenset("用代費型内外屋中別前後時等化的式系側済製名数率先元感")
_LONGEST_TAIL, _LONGEST_STRETCH = 6, 40
_FEWEST_KANA, _FEWEST_KANA_IN_SENTENCE = 3, 5
_MOST_KEYWORDS = 5


def is_sentence(text: str, tokens: Sequence[Token]) -> bool:
    """Whether the text is more than a few keywords."""
    return (
        len(text.split()) > _MOST_KEYWORDS
        or bool(_LONG_ENDING.search(text))
        or any(not token.word and _PARTICLE_IN_CLAUSE.match(text, token.start) for token in tokens)
    )


def suspects(
    vocabulary: Vocabulary,
    text: str,
    tokens: Sequence[Token],
    terms: Sequence[int],
    in_sentence: bool,
) -> Iterator[tuple[int, int]]:
    """(start, end) of each suspect stretch. `terms` has the id of each token's word."""
    suffixes = _free_suffixes(tokens)
    terms = [-1 if t.start in suffixes else term for t, term in zip(tokens, terms, strict=True)]
    unknown = {t.start for t, term in zip(tokens, terms, strict=True) if t.word and term < 0}
    unknown -= suffixes
    if not in_sentence and (found := _ENDS_WITH_KEYS.search(text[-_LONGEST_STRETCH:])):
        text = text[: -len(found[0])]
        yield len(text), len(text) + len(found[0])
    for word in LATIN_WORD.finditer(text) if unknown else ():
        if len(word[0]) <= _LONGEST_STRETCH and unknown.intersection(range(*word.span())):
            yield word.span()
    odd = unknown | _in_new_pairs(vocabulary, tokens, terms)
    for run in _JAPANESE_RUN.finditer(text):
        inside = [token for token in tokens if run.start() <= token.start < token.end <= run.end()]
        for start, end in _in_run(run, inside, odd, in_sentence) if inside else ():
            if end - start <= _LONGEST_STRETCH:
                yield start, end


def _free_suffixes(tokens: Sequence[Token]) -> set[int]:
    """The starts of suffixes such as the 用 of タブレット用."""
    return {
        token.start
        for before, token in pairwise(tokens)
        if token.surface in _FREE_SUFFIXES
        and before.is_noun
        and before.end == token.start
        and len(before.surface) > 1
    }


def _in_run(
    run: re.Match[str], tokens: list[Token], odd: set[int], in_sentence: bool
) -> Iterator[tuple[int, int]]:
    if HIRAGANA.fullmatch(run[0]) and not in_sentence:
        # After digits or Latin letters, hiragana are particles and endings.
        if run.start() == 0 or not run.string[run.start() - 1].isalnum():
            yield run.span()
        return
    groups = [(kind, list(group)) for kind, group in groupby(tokens, _script)]
    for kind, group in groups:
        start, end = group[0].start, group[-1].end
        is_odd = not odd.isdisjoint(token.start for token in group)
        rest = run.string[end : run.end()]
        # The analyser cuts 給付き into 給 and the verb 付き.
        tail = rest[1:] if is_odd and KANJI.match(rest) else rest
        if kind == "noun" and not in_sentence and _is_unfinished(tail):
            yield start, run.end()
            return
        is_kana_noun = end - start >= (
            _FEWEST_KANA_IN_SENTENCE if in_sentence else _FEWEST_KANA
        ) and any(token.is_noun and token.start in odd for token in group)
        if (kind == "noun" and is_odd) or (kind == "kana" and is_kana_noun):
            yield start, end


def _script(token: Token) -> str:
    if HIRAGANA.fullmatch(token.surface) and token.surface != "ー":
        return "kana"
    return "noun" if is_nominal(token) else "verb"


def _is_unfinished(tail: str) -> bool:
    is_short_kana = len(tail) <= _LONGEST_TAIL and HIRAGANA.fullmatch(tail)
    return bool(is_short_kana) and not _ENDING.fullmatch(tail)


def _in_new_pairs(
    vocabulary: Vocabulary, tokens: Sequence[Token], terms: Sequence[int]
) -> set[int]:
    """The starts of touching words that the collection is not known to have in a row."""
    firsts = [
        at
        for at in range(len(tokens) - 1)
        if tokens[at].end == tokens[at + 1].start and min(terms[at : at + 2]) >= 0
    ]
    if not firsts:
        return set()
    seen = vocabulary.pairs.are_seen([terms[at] for at in firsts], [terms[at + 1] for at in firsts])
    new = [at for at, is_seen in zip(firsts, seen, strict=True) if not is_seen]
    # A noun followed by a verb, as in 予約する, is often a pair that the collection lacks, so it
    # does not suggest a mistake.
    same = (at for at in new if _script(tokens[at]) == _script(tokens[at + 1]))
    return {tokens[at + step].start for at in same for step in (0, 1)}
