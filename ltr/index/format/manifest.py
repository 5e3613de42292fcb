"""The manifest, which says what an index holds and which files make it up."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ltr.index.format.segment import SegmentFile
from ltr.index.keys import content_name
from ltr.storage import FORMAT, Checksums, damaged, read_manifest, write_manifest
from ltr.text.analyser import AnalyserSettings, dictionary_version


@dataclass(frozen=True)
class Manifest:
    settings: AnalyserSettings
    dictionary: str  # The version of the analyser that made the terms.
    source: dict[str, Any]  # The data files; see `ltr.index.writing.source`.
    columns: list[str]
    segments: list[SegmentFile]  # Docs are numbered through these, in order.
    # The changes by hand. Each id has a digest of the data's own row, or "" if there is none.
    removed: dict[str, str] = field(default_factory=dict)
    replaced: dict[str, str] = field(default_factory=dict)

    generation: str = ""  # Changes whenever the questions or the settings do.
    merged: str = ""  # The folder of arrays that were merged from the first `merged_segments`.
    merged_segments: int = 0
    spellings: str = ""  # The folder with the spelling of the merged terms.
    pending: str = ""  # The folder with the updates since that merge, if there are any.
    files: Checksums = field(default_factory=dict)  # All that a reader opens.

    @property
    def state(self) -> str:
        """A name for exactly these files."""
        return content_name([self.files, self.generation])

    @property
    def size(self) -> int:
        return sum(segment.questions for segment in self.segments)

    @property
    def data_segments(self) -> list[SegmentFile]:
        return [segment for segment in self.segments if not segment.is_added]

    @property
    def added_segments(self) -> list[SegmentFile]:
        return [segment for segment in self.segments if segment.is_added]

    def has_analyser(self, settings: AnalyserSettings) -> bool:
        """Whether these settings, with the installed analyser, would give the same terms."""
        installed = dictionary_version(str(settings.language))
        return (self.settings, self.dictionary) == (settings, installed)

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        content = read_manifest(path, FORMAT)
        try:
            content["settings"] = AnalyserSettings(**content["settings"])
            content["segments"] = [SegmentFile(*segment) for segment in content["segments"]]
            return cls(**content)
        except (KeyError, TypeError) as error:
            raise damaged(path) from error

    def write(self, path: Path) -> None:
        write_manifest(path, FORMAT, vars(self) | {"settings": asdict(self.settings)})
