"""Rebuild the word vectors in ltr/embeddings/words/ from their published sources.

pip install spacy ".[semantic]" && pip install --no-deps ja-ginza==5.3.0
python -m eval.data.make_word_vectors ja en
"""

import argparse
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

from ltr.embeddings.words import FOLDER, unit
from ltr.text.languages.en import EnglishAnalyser

MOST_WORDS = 120_000
NEIGHBOURS = 16
STEPS = 100  # A number is stored as a whole multiple of 1/100. The error is 5% of its spread.
ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def japanese() -> tuple[dict[str, int], np.ndarray]:
    """chiVe, as GiNZA publishes it: a rare word has the vector of its nearest common word."""
    from spacy.vocab import Vocab

    package = distribution("ja-ginza")
    vocabulary = Vocab().from_disk(
        package.locate_file(f"ja_ginza/ja_ginza-{package.version}/vocab")
    )
    rows: dict[str, int] = {}
    for key, row in vocabulary.vectors.key2row.items():  # The commonest words come first.
        if key in vocabulary.strings and len(rows) < MOST_WORDS:
            rows.setdefault(vocabulary.strings[key].lower(), row)
    return rows, vocabulary.vectors.data


def english() -> tuple[dict[str, int], np.ndarray]:
    """For each stem, an encoder's vector of the commonest word with that stem."""
    from sentence_transformers import SentenceTransformer

    encoder, analyser = SentenceTransformer(ENGLISH_ENCODER), EnglishAnalyser()
    numbers = encoder.tokenizer.get_vocab()  # The commonest words come first.
    words: dict[str, str] = {}
    for word in sorted(numbers, key=numbers.get):
        if word.isascii() and word.isalpha() and len(stems := analyser.analyse(word).words) == 1:
            words.setdefault(stems[0], word)
    vectors = encoder.encode(list(words.values()), batch_size=256)
    return {stem: row for row, stem in enumerate(words)}, vectors


def save(path: Path, rows: dict[str, int], vectors: np.ndarray) -> None:
    vectors = unit(unit(vectors) - unit(vectors).mean(axis=0))
    neighbours, cosines = [], []
    for part in np.array_split(vectors, 40):
        similarities = part @ vectors.T
        neighbours.append(np.argpartition(-similarities, NEIGHBOURS, axis=1)[:, :NEIGHBOURS])
        cosines.append(np.take_along_axis(similarities, neighbours[-1], axis=1))
    np.savez_compressed(
        path,
        words=np.frombuffer("\n".join(rows).encode(), np.uint8),
        rows=np.array(list(rows.values()), np.uint16),
        vectors=np.round(STEPS * vectors).astype(np.int8),
        neighbours=np.concatenate(neighbours).astype(np.uint16),
        percents=np.round(100 * np.concatenate(cosines)).astype(np.int8),
    )


def main() -> None:
    sources = {"ja": japanese, "en": english}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("languages", nargs="+", choices=list(sources))
    for language in parser.parse_args().languages:
        save(FOLDER / f"{language}.npz", *sources[language]())


if __name__ == "__main__":
    main()
