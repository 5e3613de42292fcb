"""A site's own synonyms. They widen the query, so changing them needs no new index."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ltr.errors import InputError
from ltr.progress import log
from ltr.text.analyser import Analyser
from ltr.text.word_lists import read_word_lists


def read_synonyms(path: Path | str, *, encoding: str | None = None) -> list[list[str]]:
    """One group a line, its members separated by commas (`,`, `，` or `、`) or tabs."""
    groups = []
    for line, cells in read_word_lists(path, encoding=encoding):
        group = [member for cell in cells for part in cell.split(",") if (member := part.strip())]
        if len(group) < 2 or any("=>" in member for member in group):
            raise InputError(
                f"{path}:{line}: not a group of synonyms; write two or more words that mean the "
                "same, separated by commas"
            )
        groups.append(group)
    return groups


class Synonyms:
    def __init__(self, groups: Iterable[Sequence[str]], analyser: Analyser) -> None:
        # A phrase's first word -> (the phrase, the words of its whole group).
        self._by_first_word: dict[str, list[tuple[list[str], list[str]]]] = defaultdict(list)
        # A member's reading -> the member, so that a query in kana can reach it.
        self.by_reading: dict[str, str] = {}
        for group in groups:
            phrases = [analyser.analyse_query(member).words for member in group]
            group_words = [word for phrase in phrases for word in phrase]
            for member, phrase in zip(group, phrases, strict=True):
                if phrase:
                    self._by_first_word[phrase[0]].append((phrase, group_words))
                    for reading in analyser.readings(member):
                        self.by_reading.setdefault(reading, member)
                else:
                    log.warning("The synonym %r has no searchable word and is ignored.", member)

    def expand(self, words: Sequence[str]) -> list[str]:
        """The words to add to an analysed query: each once, and none that it has."""
        added = dict.fromkeys(
            synonym
            for start, word in enumerate(words)
            for phrase, group_words in self._by_first_word.get(word, ())
            if list(words[start : start + len(phrase)]) == phrase
            for synonym in group_words
        )
        return [word for word in added if word not in words]
