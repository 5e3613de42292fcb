"""What an analyser does, and how to get the one for some settings."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from ltr.errors import InputError
from ltr.progress import log
from ltr.text.cleaning import clean, original_offsets

# Synonym group, reading, single kanji, character n-gram, noun.
VIEWS = "srkgn"
COMPOUND_MARK = "\x01"  # `clean` removes it from every text.

_PACKAGES = {"ja": ("sudachipy", "sudachidict-core"), "en": ("pystemmer",)}
_JAPANESE_SCRIPT = re.compile("[ぁ-ヿ㐀-鿿ｦ-ﾟ]")
# Low, because programmers' Japanese posts are mostly code, and Sudachi can read English words.
_JAPANESE_SHARE = 0.05

Span = tuple[int, int, str]


@dataclass(frozen=True)
class AnalyserSettings:
    """All that decides a text's terms. With `language=None`, `build_index` chooses one."""

    language: str | None = "ja"
    # The dictionary's entries, not its path: see `ltr.text.user_dictionary.read_user_dictionary`.
    user_dictionary: str | None = None

    def __post_init__(self) -> None:
        if self.language is not None and self.language not in _PACKAGES:
            raise InputError(f"unknown language {self.language!r}; use --language ja or en")
        if self.language == "en" and self.user_dictionary:
            raise InputError("a user dictionary is for Japanese; drop it or use --language ja")


class Analysis(NamedTuple):
    words: list[str]  # Normalised lower-case content words in short units, in order.
    compounds: list[str]  # The long units that were split.


class Analyser(ABC):
    """Turns text into terms. One analyser may serve several threads."""

    def analyse(self, text: str) -> Analysis:
        (terms,) = self.marked_terms([text])
        return Analysis(
            [term for term in terms if term[0] != COMPOUND_MARK],
            [term[1:] for term in terms if term[0] == COMPOUND_MARK],
        )

    def marked_terms(self, texts: Iterable[str]) -> list[list[str]]:
        """Each text's words and compounds in one list, each compound behind `COMPOUND_MARK`."""
        return self._marked_terms([clean(text) for text in texts])

    def spans(self, text: str) -> list[Span]:
        """(start, end, word) for each word of `analyse(text)`, as offsets into `text`."""
        offsets = original_offsets(text).tolist()
        return [(offsets[a], offsets[b], word) for a, b, word in self._spans(clean(text))]

    @abstractmethod
    def view_keys(self, term: str) -> list[str]:
        """Other ways to match `term`, each starting with its view's letter in `VIEWS`."""

    @abstractmethod
    def _marked_terms(self, texts: Sequence[str]) -> list[list[str]]: ...

    @abstractmethod
    def _spans(self, text: str) -> Iterator[Span]: ...


def gram_keys(term: str, size: int) -> list[str]:
    return ["g" + term[start : start + size] for start in range(max(1, len(term) - size + 1))]


@lru_cache(maxsize=8)
def analyser_for(settings: AnalyserSettings, cache: Path | None = None) -> Analyser:
    """The analyser for `settings`. A user dictionary is compiled once into the `cache` folder."""
    if settings.language == "en":
        from ltr.text.english import EnglishAnalyser

        return EnglishAnalyser()
    from ltr.text.japanese import JapaneseAnalyser
    from ltr.text.user_dictionary import open_dictionary

    return JapaneseAnalyser(open_dictionary(settings.user_dictionary, cache))


@lru_cache
def package_versions(language: str) -> str:
    """The installed packages that the language's analyser rests on."""
    return ", ".join(f"{package} {version(package)}" for package in _PACKAGES[language])


def dictionary_version(language: str) -> str:
    """All that decides the language's terms. An index is rebuilt when this changes."""
    return package_versions(language)


def language_of(sample: str) -> str:
    japanese = len(_JAPANESE_SCRIPT.findall(sample))
    return "ja" if japanese >= _JAPANESE_SHARE * len(sample) else "en"


def choose_language(sample: str, settings: AnalyserSettings) -> AnalyserSettings:
    """`settings` with the language in which `sample`, some of the questions' text, is written."""
    language = "ja" if settings.user_dictionary else language_of(sample)
    name = {"ja": "Japanese", "en": "English"}[language]
    log.info("Reading the questions as %s; --language chooses otherwise.", name)
    return replace(settings, language=language)
