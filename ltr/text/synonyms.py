"""A site's own synonyms. They widen the query, so changing them needs no new index."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from ltr.errors import InputError
from ltr.progress import log
from ltr.text.analyser import Analyser
from ltr.text.word_lists import read_word_lists

Phrase = tuple[str, ...]
ONE_WAY = "=>"  # In a group, the members before this find those after it, but not the reverse.
_ARROW = re.compile("[=＝-][>＞]|[→⇒]")
_OTHER_ARROW = re.compile("[←⇐↔⇔]|[<＜][=＝-]")


def read_synonyms(path: Path | str, *, encoding: str | None = None) -> list[list[str]]:
    """One group a line, its members separated by commas (`,`, `，` or `、`), tabs or one arrow."""
    groups = []
    for line, cells in read_word_lists(path, encoding=encoding):
        text = ",".join(cells)
        parts = _ARROW.sub(f",{ONE_WAY},", text).split(",")
        group = [member for part in parts if (member := part.strip())]
        arrows = group.count(ONE_WAY)
        if (
            len(group) < 2
            or arrows > min(group[1:-1].count(ONE_WAY), 1)
            or _OTHER_ARROW.search(text)
        ):
            raise InputError(
                f"{path}:{line}: not a group of synonyms; write two or more words that mean the "
                "same, separated by commas, or `typed word => other word` for one way only"
            )
        groups.append(group)
    return groups


class Synonyms:
    def __init__(self, groups: Iterable[Sequence[str]], analyser: Analyser) -> None:
        # The words of a member -> those of each member that it finds.
        self._found: dict[Phrase, dict[Phrase, None]] = defaultdict(dict)
        # A member's reading -> the member, so that a query in kana can reach it.
        self.by_reading: dict[str, str] = {}
        for group in groups:
            arrow = group.index(ONE_WAY) if ONE_WAY in group else None
            typed, found = (group, group) if arrow is None else (group[:arrow], group[arrow + 1 :])
            phrases = {one: tuple(analyser.analyse_query(one).words) for one in (*typed, *found)}
            for member in (member for member, phrase in phrases.items() if not phrase):
                log.warning("The synonym %r has no searchable word and is ignored.", member)
            for member in filter(phrases.get, typed):
                others = (phrases[other] for other in found if phrases[other] != phrases[member])
                self._found[phrases[member]] |= dict.fromkeys(filter(None, others))
                for reading in analyser.readings(member):
                    self.by_reading.setdefault(reading, member)
        self._lengths = sorted(set(map(len, self._found)))

    def matches(self, words: Sequence[str]) -> dict[Phrase, list[Phrase]]:
        """Each member that stands whole among a query's `words`, with the members that it finds."""
        runs = (tuple(words[at : at + size]) for at in range(len(words)) for size in self._lengths)
        return {run: list(self._found[run]) for run in runs if run in self._found}

    def expand(self, words: Sequence[str]) -> list[str]:
        """The words of those other members: each once, and none that the query has."""
        phrases = chain.from_iterable(self.matches(words).values())
        return [word for word in dict.fromkeys(chain.from_iterable(phrases)) if word not in words]
