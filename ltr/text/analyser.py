"""What every analyser does, and how to get the one for some settings."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import ClassVar, NamedTuple

from ltr.errors import InputError
from ltr.progress import log
from ltr.text import languages
from ltr.text.cleaning import clean, original_offsets
from ltr.text.terms import COMPOUND_MARK, is_spelling

# Raise this when a change gives some text other terms or subfield keys. Indexes are then rebuilt.
ANALYSIS_VERSION = 9
# The first letters of subfield keys: synonym group, reading, single kanji, character n-gram, noun.
SUBFIELDS = "srkgn"

END_OF_TEXT = "\n"  # No term holds a space of any kind.

Span = tuple[int, int, str]


def language_codes() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(languages.__path__)]


@dataclass(frozen=True)
class AnalyserSettings:
    """All that a user chooses about terms. With `language=None`, `build_index` chooses one."""

    language: str | None = "ja"
    # The dictionary's entries, not its path: see `ltr.text.user_dictionary.read_user_dictionary`.
    user_dictionary: str | None = None

    def __post_init__(self) -> None:
        if self.language is None:
            return
        if self.language not in (codes := language_codes()):
            raise InputError(
                f"unknown language {self.language!r}; use --language {' or '.join(codes)}"
            )
        if self.user_dictionary and not _analyser_class(self.language).takes_user_dictionary:
            raise InputError("a user dictionary is for Japanese; drop it or use --language ja")


class Analysis(NamedTuple):
    words: list[str]  # Normalised lower-case content words in short units, in order.
    compounds: list[str]  # The long units that were split.

    @classmethod
    def of(cls, line: str) -> "Analysis":
        """From what `Analyser.read_terms` gives."""
        terms = line.split()
        compounds = [term[1:] for term in terms if term[0] == COMPOUND_MARK]
        return cls([term for term in terms if term[0] != COMPOUND_MARK], compounds)


class Token(NamedTuple):
    """A short unit of a text. Tokens overlap where the same characters give several words."""

    start: int
    end: int
    surface: str
    word: str  # Empty if the unit is not indexed, as a particle is not.
    reading: str
    is_noun: bool


class Analyser(ABC):
    """Turns text into terms. One analyser may serve several threads."""

    language_name: ClassVar[str]
    packages: ClassVar[tuple[str, ...]]  # Those whose versions decide the terms.
    takes_user_dictionary: ClassVar[bool] = False
    gram_size: ClassVar[int] = 3
    # These words are indexed, but a query uses them only if it has no others.
    stop_words: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, user_dictionary: str | None = None, cache: Path | None = None) -> None:
        self.user_dictionary = user_dictionary

    @staticmethod
    @abstractmethod
    def fit(sample: str) -> float:
        """How much `sample` looks like this language. Above 1, it is preferred to English."""

    @abstractmethod
    def read_tokens(self, cleaned: str, near: Collection[str] | None) -> Iterable[Token]:
        """The tokens of a cleaned text. With `near`, those of other words may be left out."""

    def read_terms(self, cleaned: str) -> str:
        """The terms of a cleaned text, with a space after each and a mark before a compound."""
        return "".join(token.word + " " for token in self.read_tokens(cleaned, None) if token.word)

    def analyse(self, text: str) -> Analysis:
        """The terms under which a question's text is indexed."""
        return Analysis.of(self.read_terms(clean(text)))

    def analyse_query(self, text: str) -> Analysis:
        """The terms to search for: those of `analyse`, without stop words if others remain."""
        words, compounds = self.analyse(text)
        words = [word for word in words if not is_spelling(word)]
        return Analysis([word for word in words if word not in self.stop_words] or words, compounds)

    def tokens(self, text: str, near: Collection[str] | None = None) -> list[Token]:
        """Every short unit of `text`, with offsets into it. Their words are those of `analyse`.

        With `near`, tokens of other words may be left out, which is much quicker.
        """
        cleaned = clean(text)
        offsets = range(len(text) + 1) if cleaned == text else original_offsets(text)
        tokens = []
        for start, end, _, word, reading, is_noun in self.read_tokens(cleaned, near):
            start, end = offsets[start], offsets[end]
            end = max(end, start + 1)  # One character, such as ㍿, may give two words.
            tokens.append(Token(start, end, text[start:end], word, reading, is_noun))
        return tokens

    def spans(self, text: str, words: Collection[str] | None = None) -> list[Span]:
        """(start, end, word) for each word of `analyse(text)`, or for those among `words`."""
        found = ((token.start, token.end, token.word) for token in self.tokens(text, words))
        return [span for span in found if (span[2] if words is None else span[2] in words)]

    def reading(self, text: str) -> str:
        """How `text` is pronounced: katakana for Japanese words, and the spelling for others."""
        readings, end = [], 0
        for token in self.tokens(text):
            if token.start >= end:
                readings.append(token.reading)
                end = token.end
        return "".join(readings)

    def readings(self, word: str) -> list[str]:
        """Every way to pronounce a word, in a language where that is not its spelling."""
        return []

    def is_word(self, typed: str) -> bool:
        """Whether the language's dictionary, if it has one, holds this spelling."""
        return False

    def subfield_keys(self, term: str) -> list[str]:
        """Other ways to match `term`, each starting with its subfield's letter in `SUBFIELDS`."""
        return list(dict.fromkeys(self.gram_keys(term)))

    def gram_keys(self, text: str) -> list[str]:
        size = self.gram_size
        return ["g" + text[start : start + size] for start in range(max(1, len(text) - size + 1))]

    def inside_keys(self, word: str) -> list[str]:
        """View keys that every term has if `word` stands inside it. Empty for too short a word."""
        return self.gram_keys(word) if len(word) > self.gram_size else []

    def opposites(self, word: str) -> list[str]:
        """The negated form of an affirmative word, or the affirmative form of a negated one."""
        return []

    def alternatives(self, typed: str) -> list[str]:
        """The terms that a word, typed alone, may have been given within a sentence."""
        return []

    def completions(self, fragment: str) -> list[str]:
        """The terms that a fragment gives once it has the ending or the number that it lacks."""
        return []


def _analyser_class(language: str) -> type[Analyser]:
    analyser: type[Analyser] = import_module(f"{languages.__name__}.{language}").ANALYSER
    return analyser


@lru_cache(maxsize=8)
def analyser_for(settings: AnalyserSettings, cache: Path | None = None) -> Analyser:
    """The analyser for `settings`. A user dictionary is compiled once into the `cache` folder."""
    return _analyser_class(settings.language or "ja")(settings.user_dictionary, cache)


@lru_cache
def package_versions(language: str) -> str:
    """The installed packages that the language's analyser rests on."""
    return ", ".join(f"{name} {version(name)}" for name in _analyser_class(language).packages)


def dictionary_version(language: str) -> str:
    """All that decides the language's terms. An index is rebuilt when this changes."""
    return f"{package_versions(language)}, analysis {ANALYSIS_VERSION}"


def choose_language(sample: str, settings: AnalyserSettings) -> AnalyserSettings:
    """`settings` with the language in which `sample`, some of the questions' text, is written."""
    classes = {code: _analyser_class(code) for code in language_codes()}
    if settings.user_dictionary:
        classes = {code: kind for code, kind in classes.items() if kind.takes_user_dictionary}
    code = max(classes, key=lambda code: classes[code].fit(sample))
    name = classes[code].language_name
    log.info("Reading the questions as %s; --language chooses otherwise.", name)
    return replace(settings, language=code)


@dataclass(frozen=True)
class Jobs:
    """What a worker does for an index, in this process or on another machine.

    Results are long strings, which pass between processes far quicker than lists.
    """

    settings: AnalyserSettings
    dictionary: str  # The `dictionary_version` that a worker must have.
    cache: Path | None

    def _analyser(self) -> Analyser:
        if (installed := dictionary_version(str(self.settings.language))) != self.dictionary:
            raise InputError(
                f"a worker has {installed}, not {self.dictionary}; install the same ltr on every "
                "machine"
            )
        return analyser_for(self.settings, self.cache)

    def terms(self, texts: list[str]) -> str:
        """The terms of each text and then `END_OF_TEXT`, all followed by spaces."""
        read = self._analyser().read_terms
        return f"{END_OF_TEXT} ".join([*map(read, map(clean, texts)), ""])

    def subfield_keys(self, terms: str) -> str:
        return subfield_key_lines(self._analyser(), terms)


def subfield_key_lines(analyser: Analyser, terms: str) -> str:
    """For each line of `terms`, a line with that term's subfield keys between tabs."""
    keys = map(analyser.subfield_keys, terms.split("\n") if terms else [])
    return "\n".join(map("\t".join, keys))
