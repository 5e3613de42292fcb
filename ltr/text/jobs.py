"""What a worker does for an index. It needs neither pandas nor numba, so it starts quickly.

Results are long strings, which pass between processes far quicker than lists.
"""

from dataclasses import dataclass
from pathlib import Path

from ltr.errors import InputError
from ltr.text.analyser import Analyser, AnalyserSettings, analyser_for, dictionary_version
from ltr.text.cleaning import clean

END_OF_TEXT = "\n"


@dataclass(frozen=True)
class Jobs:
    """Each method is a job. It may run in this process or on another machine."""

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
    return "\n".join(map("\t".join, map(analyser.subfield_keys, terms.split("\n"))))
