"""The likeliest ways to read a stretch of a query: a beam search through its lattice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ltr.query.kana import fold, verb_stem
from ltr.query.lattice import Edges, Kind, edges_of
from ltr.query.lexicon import VERB
from ltr.query.stretch import HIRAGANA, PENDING, Stretch
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array

_BEAM = 8
# The most that known word pairs are assumed to lower a path's cost. Paths further behind are
# pruned.
_PAIRS_MAY_SAVE = 12.0
_WORD = 1.5  # The cost of each word, so that one long word wins over several short ones.
_NEW_PAIR = 4.5  # The cost of two words in a row that no question has in a row.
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


class Step(NamedTuple):
    start: int
    end: int
    term: int
    kind: Kind


class Path(NamedTuple):
    cost: float
    steps: tuple[Step, ...] = ()
    last_term: int = -1
    needs_pair: bool = False  # Whether the last word still lacks a known pair.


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
        kept = _are_promising(vocabulary, len(stretch.text), edges, doubtful)
        edges = Edges(*(column[kept] for column in edges))
        paths = _search(vocabulary, len(stretch.text), edges, doubtful[kept], after)
        readings += [Reading(path.cost, path.steps, stretch) for path in paths]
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


def _search(
    vocabulary: Vocabulary, length: int, edges: Edges, doubtful: Array, after: int
) -> list[Path]:
    beams: list[list[Path]] = [[Path(0.0, last_term=after)], *([] for _ in range(length))]
    bounds = edges.starts.searchsorted(np.arange(len(beams)))
    for position, beam in enumerate(beams[:-1]):
        leaving = slice(bounds[position], bounds[position + 1])
        if beam and leaving.start < leaving.stop:
            some = Edges(*(column[leaving] for column in edges))
            for path in _extended(vocabulary, sorted(beam)[:_BEAM], some, doubtful[leaving]):
                beams[path.steps[-1].end].append(path)
    return sorted(path for path in beams[-1] if not path.needs_pair)


def _are_promising(vocabulary: Vocabulary, length: int, edges: Edges, doubtful: Array) -> Array:
    """Whether each edge is on a path that may win. This spares the search most of its positions.

    Paths are measured without word pairs, against the best path that has no doubtful edge.
    """
    costs = edges.costs + np.where(edges.terms >= 0, vocabulary.pairs.costs_alone(edges.terms), 0)
    steps = np.full((2, length + 1, length + 1), np.inf)
    np.minimum.at(steps[0], (edges.starts, edges.ends), costs)
    np.minimum.at(steps[1], (edges.starts, edges.ends), np.where(doubtful, np.inf, costs))
    before, after = np.zeros((2, length + 1)), np.zeros(length + 1)
    for at in range(1, length + 1):
        before[:, at] = (before + steps[:, :, at]).min(axis=1)
        after[-1 - at] = (after + steps[0, -1 - at]).min()
    totals = before[0, edges.starts] + costs + after[edges.ends]
    promising: Array = np.isfinite(totals) & (totals <= before[1, length] + _PAIRS_MAY_SAVE)
    return promising


def _are_doubtful(stretch: Stretch, edges: Edges) -> Array:
    sizes = edges.ends - edges.starts
    fewest = np.array([_FEWEST_CHARACTERS.get(kind, (0, 0)) for kind in Kind])
    doubtful: Array = sizes < fewest[edges.kinds, (sizes == len(stretch.text)).astype(int)]
    in_hiragana = np.array([bool(HIRAGANA.match(character)) for character in stretch.text])
    doubtful &= (edges.kinds != Kind.TYPED) | in_hiragana[edges.starts]
    return doubtful


def _extended(
    vocabulary: Vocabulary, paths: list[Path], edges: Edges, doubtful: Array
) -> list[Path]:
    """The best paths to each later position that go on from `paths` by one of `edges`."""
    # Each matrix has a row for each path and a column for each edge.
    lasts = np.array([[path.last_term] for path in paths])
    need_pair = np.array([[path.needs_pair] for path in paths])
    after_word = np.array(
        [[bool(p.steps) and p.steps[-1].kind is not Kind.PARTICLE] for p in paths]
    )
    is_particle, terms = edges.kinds == Kind.PARTICLE, edges.terms[None]
    pair_costs, are_seen, are_linked = vocabulary.pairs.judge(lasts, terms)
    costs = np.where(terms >= 0, _WORD + pair_costs, 0)
    costs += _NEW_PAIR * (after_word & ~are_seen & ~is_particle)
    costs += edges.costs + np.array([[path.cost] for path in paths])
    rows, columns = np.nonzero(np.where(is_particle, after_word, ~need_pair | are_linked))

    order = np.lexsort((costs[rows, columns], edges.ends[columns]))
    ends = edges.ends[columns[order]]
    best = order[np.arange(len(order)) - ends.searchsorted(ends) < _BEAM]
    rows, columns, extended = rows[best], columns[best], []
    still_doubtful = (doubtful[columns] & ~are_linked[rows, columns]).tolist()
    chosen = np.column_stack(edges[:4])[columns].tolist()
    for row, cost, (start, end, term, kind), needs_pair in zip(
        rows.tolist(), costs[rows, columns].tolist(), chosen, still_doubtful, strict=True
    ):
        path = paths[row]
        state = (path.last_term, path.needs_pair) if kind == Kind.PARTICLE else (term, needs_pair)
        extended.append(Path(cost, (*path.steps, Step(start, end, term, Kind(kind))), *state))
    return extended
