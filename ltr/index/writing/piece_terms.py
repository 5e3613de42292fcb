"""The terms of every piece of text that one build has met, so that each is analysed once."""

from array import array

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.index.format.words import FIELDS, Words
from ltr.index.ragged import starts_of
from ltr.index.writing.numbering import Numbering
from ltr.jit import kernel, unsigned
from ltr.storage import Array
from ltr.text.analyser import END_OF_TEXT
from ltr.text.jobs import END_OF_PIECE
from ltr.text.terms import COMPOUND_MARK

_MOST_PIECES = 12_000_000  # They take about 500 MB.
_END_OF_TEXT, _END_OF_PIECE = range(2)  # Their numbers among the terms.


class PieceTerms:
    """`number` may run some batches ahead. `learn` must follow it in the same order."""

    def __init__(self) -> None:
        self._pieces, self._terms = Numbering(), Numbering()
        self._spellings: list[str] = []
        self._is_compound = array("B")
        # Piece p has the terms `_lists[_starts[p] : _starts[p + 1]]`.
        self._lists, self._starts = array("i"), array("q", [0])
        self.number(f"{END_OF_TEXT} ")
        self.learn(f"{END_OF_TEXT} {END_OF_PIECE} ")

    @property
    def is_full(self) -> bool:
        return self._pieces.size > _MOST_PIECES

    def number(self, pieces: str) -> tuple[Array, str]:
        """The number of each piece, and the pieces that must be analysed because they are new."""
        return self._pieces.number(pieces)

    def learn(self, analysed: str) -> list[str]:
        """Take what `Jobs.terms` gave for the next new pieces, and return the new terms."""
        numbers, new = self._terms.number(analysed)
        ends = np.flatnonzero(numbers == _END_OF_PIECE)
        self._starts.frombytes((ends - np.arange(len(ends)) + len(self._lists)).tobytes())
        self._lists.frombytes(np.delete(numbers, ends).tobytes())
        self._is_compound.extend([term[0] == COMPOUND_MARK for term in new.split(" ")[:-1]])
        spellings = new.replace(COMPOUND_MARK, "").split(" ")[:-1]
        self._spellings += spellings
        return spellings

    def words(self, pieces: Array, questions: int) -> tuple[pa.Array, dict[str, Words]]:
        """The distinct terms of these pieces, and each kind of sequence as positions in them.

        The texts are the fields of `questions` questions, followed by snippets.
        """
        known = map(np.asarray, (self._lists, self._starts, self._is_compound))
        used, terms, lengths = _expand(pieces, *known)
        # A compound may also be a word, and then the two share a number.
        spelled = pa.array([self._spellings[n] for n in used.tolist()], pa.large_string())
        encoded = pc.dictionary_encode(spelled)
        positions, texts = encoded.indices.to_numpy(), questions * len(FIELDS)

        def chosen(row: int, lists: slice, fields: int) -> Words:
            starts = starts_of(lengths[row])
            first, end, _ = lists.indices(lengths.shape[1])
            numbers = positions.take(terms[row, starts[first] : starts[end]])
            return Words.of_lengths(numbers, lengths[row, lists].reshape(-1, fields))

        return encoded.dictionary, {
            "words": chosen(0, slice(texts), len(FIELDS)),
            "compounds": chosen(1, slice(texts), len(FIELDS)),
            "snippets": chosen(0, slice(texts, None), 1),
        }


@kernel
def _expand(
    pieces: Array, lists: Array, starts: Array, is_compound: Array
) -> tuple[Array, Array, Array]:
    """The terms in use, the texts' terms as positions among those, and each text's count of them.

    The last two have a row for words and a row for compounds.
    """
    total = texts = 0
    for piece in pieces:
        total += starts[unsigned(piece + 1)] - starts[unsigned(piece)]
        texts += piece == 0
    used, positions = np.empty(total, np.int32), np.zeros(len(is_compound), np.int32)
    terms, lengths = np.empty((2, total), np.int32), np.zeros((2, texts), np.int64)
    ends, text, count = np.zeros(2, np.uint64), unsigned(0), 0
    for piece in pieces:
        for entry in range(starts[unsigned(piece)], starts[unsigned(piece + 1)]):
            term = unsigned(lists[unsigned(entry)])
            if term == _END_OF_TEXT:
                text += unsigned(1)
                continue
            if not positions[term]:  # Positions count from 1 here, so that 0 means unused.
                used[count], positions[term], count = term, count + 1, count + 1
            row = is_compound[term]
            terms[row, ends[row]] = positions[term] - 1
            ends[row] += unsigned(1)
            lengths[row, text] += 1
    return used[:count], terms, lengths
