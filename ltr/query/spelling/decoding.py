"""The likeliest ways to read a stretch of a query, as paths through its lattice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ltr.query.spelling.beam import best_paths
from ltr.query.spelling.kana import fold, verb_stem
from ltr.query.spelling.lattice import Edges, Kind, edges_of
from ltr.query.spelling.lexicon import VERB
from ltr.query.spelling.span import HIRAGANA, PENDING, Stretch
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array

# Short strings match some word by chance. An edge of fewer characters than this is believed only
# if it forms a known pair with a neighbour. The first number applies to an edge that covers part
# of the stretch, and the second to one that covers all of it.
_FEWEST_CHARACTERS = {
    Kind.TYPED: (3, 1),  # For hiragana. Other typed words are always believed.
    Kind.READ: (3, 2),
    Kind.CONVERTED: (99, 2),
    Kind.UNFINISHED: (5, 3),
    Kind.SLIP: (5, 3),
}
_KINDS = list(Kind)
_FEWEST = np.array([_FEWEST_CHARACTERS.get(kind, (0, 0)) for kind in Kind])


class Step(NamedTuple):
    start: int
    end: int
    term: int
    kind: Kind


class Reading(NamedTuple):
    """A path through the whole of a stretch."""

    cost: float
    steps: tuple[Step, ...]
    stretch: Stretch

    @property
    def terms(self) -> tuple[int, ...]:
        return tuple(step.term for step in self.steps if step.kind is not Kind.PARTICLE)

    @property
    def guesses(self) -> list[Step]:
        """The steps that assume a mistake."""
        return [step for step in self.steps if step.kind > Kind.READ]


def readings_of(
    vocabulary: Vocabulary,
    stretches: Sequence[Stretch],
    *,
    slips: bool,
    completing: bool = False,
    after: int = -1,
) -> list[Reading]:
    """The readings of any of `stretches` where they follow the term `after`, the likeliest first.

    With `completing`, even one character may begin a word, if that word is worth suggesting.
    """
    readings = []
    for stretch in stretches:
        edges = edges_of(vocabulary, stretch, slips=slips)
        doubtful = _are_doubtful(stretch, edges)
        if completing:
            are_whole = edges.ends - edges.starts == len(stretch.text)
            kept = ~are_whole
            kept[are_whole] = vocabulary.are_topics(edges.terms[are_whole], verbs=after >= 0)
            edges, doubtful = (
                Edges(*(column[kept] for column in edges)),
                (doubtful & ~are_whole)[kept],
            )
        columns = np.column_stack(edges[:4])
        for cost, path in best_paths(vocabulary.pairs, len(stretch.text), edges, doubtful, after):
            rows = (columns[edge].tolist() for edge in path)
            steps = tuple(Step(start, end, term, _KINDS[kind]) for start, end, term, kind in rows)
            readings.append(Reading(cost, steps, stretch))
    return sorted(readings, key=lambda reading: reading[:2])


def written(vocabulary: Vocabulary, reading: Reading) -> str | None:
    """The reading's words as the collection spells them; None if one of them must not be shown."""
    stretch, parts = reading.stretch, []
    nouns = {token.start for token in stretch.tokens if token.is_noun}
    for step in reading.steps:
        typed = stretch.text[step.start : step.end]
        is_kana_noun = step.start in nouns and HIRAGANA.fullmatch(typed)
        if step.kind < Kind.READ and not (step.kind is Kind.TYPED and is_kana_noun):
            parts.append(typed.removesuffix(PENDING))
        elif (word := vocabulary.spelling(step.term)) is None:
            return None
        elif VERB.fullmatch(word) and step.kind is Kind.READ and fold(word[-1]) != fold(typed[-1]):
            parts.append(verb_stem(word, vocabulary.index.analyser.reading(word)))
        else:
            parts.append(word)
    return (" " if stretch.text.isascii() else "").join(parts)


def _are_doubtful(stretch: Stretch, edges: Edges) -> Array:
    sizes = edges.ends - edges.starts
    doubtful: Array = sizes < _FEWEST[edges.kinds, (sizes == len(stretch.text)).astype(int)]
    in_hiragana = np.array([bool(HIRAGANA.match(character)) for character in stretch.text])
    doubtful &= (edges.kinds != Kind.TYPED) | in_hiragana[edges.starts]
    return doubtful
