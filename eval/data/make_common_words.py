"""Rebuild the lists in ltr/query/spelling/common_words/ from their sources.

pip install pyspellchecker
python -m eval.data.make_common_words
"""

import gzip

import numpy as np
from spellchecker import SpellChecker

from ltr.embeddings import words as vectors
from ltr.query.spelling.kana import fold
from ltr.query.spelling.lexicon import COMMON_WORDS
from ltr.text.analyser import AnalyserSettings, analyser_for
from ltr.text.cleaning import TO_HIRAGANA

MOST_WORDS = 60_000


def vector_words(language):
    with np.load(vectors.FOLDER / f"{language}.npz") as stored:
        return stored["words"].tobytes().decode().split("\n")


def japanese():
    """chiVe lists its words from the commonest. It has fragments too, which no dictionary has."""
    analyser = analyser_for(AnalyserSettings("ja"))
    ranks = {word: rank for rank, word in enumerate(vector_words("ja"))}
    for word in filter(str.isalpha, ranks):
        # The normal form of 粗大ごみ is 粗大塵, which nobody writes. Its parts are listed anyway.
        parts = [token for token in analyser.tokens(word) if token.surface in ranks]
        is_odd = len(parts) > 1 and any(
            len(part.reading) > 1
            and ranks.get(part.reading.translate(TO_HIRAGANA), len(ranks)) < ranks[part.surface]
            for part in parts
        )
        if not word.isascii() and analyser.is_word(word) and not is_odd:
            yield word, fold(analyser.reading(word))


def english():
    analyser, counts = analyser_for(AnalyserSettings("en")), SpellChecker().word_frequency
    least = min(counts.dictionary.values())
    for word in sorted(counts.keys(), key=lambda word: (-counts[word], word)):
        # The words with the least count are rarities from a word list.
        if word.isascii() and word.isalpha() and counts[word] > least:
            yield next(iter(analyser.analyse(word).words), word), word
    # The encoder's stems add names and British spellings.
    yield from ((stem, stem) for stem in vector_words("en") if stem not in counts)


def main():
    for language, entries in (("ja", japanese()), ("en", english())):
        lines = [f"{term}\t{typed}\n" for term, typed in entries if typed][:MOST_WORDS]
        packed = gzip.compress("".join(lines).encode(), mtime=0)
        (COMMON_WORDS / f"{language}.tsv.gz").write_bytes(packed)


if __name__ == "__main__":
    main()
