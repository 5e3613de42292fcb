"""Which file of a data folder plays which part, by its name."""

import re
from pathlib import Path

from ltr.data.tables.reader import SUFFIXES
from ltr.data.tables.source import suffix_of
from ltr.errors import InputError

Files = dict[str, Path]

_TABLES = ("questions", "answers", "users", "clicks", "clickthrough", "queries", "candidates")
_PARTS = {
    **{name: name for name in (*_TABLES, "qrels")},
    **{"faq": "questions", "質問": "questions", "回答": "answers"},
}
_OPENLIVEQ = re.compile(
    r"(openliveq2?)-(question-data|clickthrough|(?:queries|questions)-(?:train|test))"
)
_DUMP = ("posts", "postlinks", "users")


def discover(path: Path) -> tuple[str, Files]:
    """The folder's kind and its files by part. The part `questions` is the collection."""
    if path.is_file():
        kind, part = _kind_and_part(path)
        return kind if part == "questions" else "tables", {"questions": path}
    if not path.is_dir():
        raise InputError(f"{path}: no such data folder; name yours with --data, or try `ltr demo`")
    files: Files = {}
    kinds = {}
    for file in sorted(path.iterdir()):
        kind, part = _kind_and_part(file)
        if part and file.is_file():
            _add(files, part, file)
            kinds[part] = kind
    if "questions" not in files:
        raise InputError(
            f"{path}: no questions here; add questions.tsv (or .csv, .jsonl, .parquet, .xlsx), "
            "OpenLiveQ-question-data.tsv, Posts.xml or corpus.jsonl, or name the file with --data"
        )
    if (path / "qrels").is_dir():
        for file in sorted((path / "qrels").iterdir()):
            if _stem(file) in ("train", "dev", "test") and suffix_of(file) in SUFFIXES:
                _add(files, f"qrels-{_stem(file)}", file)
    rounds = {m[1] for file in files.values() if (m := _OPENLIVEQ.fullmatch(_stem(file)))}
    if len(rounds) > 1:
        raise InputError(f"{path}: files of both OpenLiveQ rounds; give each round its own folder")
    return kinds["questions"], files


def recognised_files(path: Path) -> list[Path]:
    """The files that are read as the data at `path`."""
    if not path.is_dir():
        return [path] * path.is_file()
    return [*filter(part_of, path.iterdir()), *path.glob("qrels/*")]


def part_of(file: Path) -> str | None:
    return _kind_and_part(file)[1]


def _stem(file: Path) -> str:
    return file.name.lower().removesuffix(".gz").removesuffix(suffix_of(file))


def _kind_and_part(file: Path) -> tuple[str, str | None]:
    stem, suffix = _stem(file), suffix_of(file)
    if suffix == ".xml" and stem in _DUMP:
        return "stackexchange", stem.replace("posts", "questions")
    if suffix not in SUFFIXES and (stem, suffix) not in [("qrels", ""), ("qrels", ".trec")]:
        return "tables", None
    if match := _OPENLIVEQ.fullmatch(stem):
        part = match[2].replace("questions", "candidates").replace("question-data", "questions")
        return "openliveq", part
    return ("beir", "questions") if stem == "corpus" else ("tables", _PARTS.get(stem))


def _add(files: Files, part: str, file: Path) -> None:
    if part in files:
        raise InputError(
            f"{file.parent}: both {files[part].name} and {file.name} hold the {part}; keep one"
        )
    files[part] = file
