"""Whether the best results fit a query, by a logistic regression that needs no site's labels."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Literal

import numpy as np

from ltr.embeddings.questions import Embeddings
from ltr.embeddings.words import WordVectors
from ltr.features.semantic import query_vector
from ltr.index.format.words import Words
from ltr.index.keys import hash_strings
from ltr.index.scoring.search import idf
from ltr.query.query import Query
from ltr.query.related import related_words
from ltr.query.spelling.spans import is_nominal
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array
from ltr.text.analyser import Token
from ltr.text.synonyms import Synonyms

Match = Literal["good", "weak", "none"]

WEAK_RESULTS = 3  # So many are judged, and a search shows no more if they do not fit.
_COMPARED_RESULTS, _LONGEST_TEXT, _MOST_MISSING_WORDS = 10, 300, 8
_SIMILAR = (0.25, 0.85), (0, 1)  # From these cosines to the share of a word that is held.
# The weights of the evidence, for each kind of model. eval/data/make_match_model.py fits them.
_WEIGHTS = json.loads((files(__package__) / "match.json").read_bytes())


@dataclass(frozen=True, eq=False)
class Fit:
    vocabulary: Vocabulary
    query: Query
    docs: Array  # The results, best first.
    synonyms: Synonyms | None
    vectors: WordVectors | None
    embeddings: Embeddings | None

    @cached_property
    def match(self) -> Match:
        if not len(self.docs) or not self._words:
            return "good" if len(self.docs) else "none"
        kind, evidence = self.evidence()
        odds = sum(_WEIGHTS[kind][name] * value for name, value in evidence.items())
        return "good" if odds >= _WEIGHTS[kind]["threshold"] else "weak"

    @property
    def missing_words(self) -> list[str]:
        """The nouns that no question holds, as typed. Those that touch are one word to a reader."""
        missing = (token for token in self._nouns if not self._stand_ins[token.word])
        places = {place for token in missing for place in range(token.start, token.end)}
        letters = (c if at in places else " " for at, c in enumerate(self.query.text))
        return list(dict.fromkeys("".join(letters).split()))[:_MOST_MISSING_WORDS]

    def evidence(self) -> tuple[str, dict[str, float]]:
        """What the model has to judge by (words, vectors or encoder), and the figures."""
        index, words, vectors = self.vocabulary.index, list(self._words), self.vectors
        terms = np.array(self.vocabulary.term_ids(words), np.int32)
        idfs, texts = idf(index, terms), index.words(self.docs[:WEAK_RESULTS])
        # A row for each result's title, and then one for each whole result.
        texts = Words(texts.terms, np.vstack([texts.starts[:, [0, 1, 1, 1]], texts.starts]))
        sets = (set(texts.of(row).tolist()) for row in range(len(texts.starts)))
        wanted = self._stand_ins.values()
        held = np.array(
            [[any(map(has.issuperset, some)) for some in wanted] for has in sets], float
        )
        kind, rarities = "words", idfs / idf(index, np.array([-1]))
        if vectors is not None:
            kind, (rows, rarities) = "vectors", vectors.look_up(hash_strings(words))
            held = np.maximum(held, np.interp(vectors.closest(terms, rows, texts)[0], *_SIMILAR))
        weights = rarities * [token in self._nouns for token in self._words.values()]
        in_titles, in_all = np.split(held, 2)
        evidence = {
            "title_coverage": (in_titles @ idfs).max() / idfs.sum(),
            "noun_coverage": (in_all @ weights).max() / weights.sum(),
            "rarest_unknown": (weights * [not some for some in wanted]).max(),
        }
        # The cosines of another encoder, or of an adapted one, are on another scale.
        encoded, pin = self.embeddings, self.embeddings and self.embeddings.encoder.pin
        if vectors and encoded and pin and pin.is_default and not pin.adaptation:
            vector = query_vector(self.query, encoded)
            kind, cosines = "encoder", encoded.cosines(vector, self.docs[:_COMPARED_RESULTS])[:, :2]
            evidence["first_answer_cosine"] = cosines[0, 1]
            evidence["best_cosine"] = cosines[:WEAK_RESULTS].mean(axis=1).max()
            evidence["mean_cosine"] = cosines.mean()  # The best must stand out from the others.
        return kind, evidence

    @cached_property
    def _words(self) -> dict[str, Token]:
        tokens = self.vocabulary.tokens(self.query.text[:_LONGEST_TEXT])
        return {token.word: token for token in tokens if token.word in self.query.words}

    @cached_property
    def _nouns(self) -> list[Token]:
        return list(filter(is_nominal, self._words.values())) or list(self._words.values())

    @cached_property
    def _stand_ins(self) -> dict[str, list[list[int]]]:
        """The sets of terms that count as each word. Related words do if no question has it."""
        term_ids, found = self.vocabulary.term_ids, {}
        matches = self.synonyms.matches(list(self._words)) if self.synonyms else {}
        for word, token in self._words.items():
            phrases = [(word,), *(one for run in matches if word in run for one in matches[run])]
            if term_ids([word])[0] < 0:
                phrases += [(one,) for one in related_words(self.vocabulary, token.surface, [word])]
            found[word] = [terms for terms in map(term_ids, phrases) if min(terms) >= 0]
        return found
