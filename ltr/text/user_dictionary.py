"""A site's own words, which Sudachi then keeps whole."""

import csv
import hashlib
import io
import re
import tempfile
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from sudachipy import Config, Dictionary
from sudachipy.errors import SudachiError
from sudachipy.sudachipy import build_user_dic

from ltr.errors import InputError
from ltr.progress import log
from ltr.storage import staged_file
from ltr.text.analyser import dictionary_version
from ltr.text.cleaning import clean
from ltr.text.word_lists import read_word_lists

_SUDACHI_COLUMNS = 18
_IS_KANA = re.compile("[ぁ-ヿｦ-ﾟ ]+").fullmatch
# A proper noun's connection id, and a cost low enough to beat any split of the word.
_CONNECTION, _COST = "4786", "-3000"
_PROPER_NOUN = ("名詞", "固有名詞", "一般", "*", "*", "*")


def read_user_dictionary(path: Path | str, *, encoding: str | None = None) -> str:
    """The entries for `AnalyserSettings`: `word[,reading]` or Sudachi's own CSV on each line."""
    normaliser = Dictionary().text_normalizer()
    entries = io.StringIO()
    for line, cells in read_word_lists(path, encoding=encoding):
        if len(cells) == 2 and not _IS_KANA(cells[1]):
            raise InputError(
                f"{path}:{line}: {cells[1]!r} is not a reading in kana; write one word a line"
            )
        if len(cells) <= 2:
            word, reading = normaliser.normalize(clean(cells[0])), cells[-1]
            cells = [word, _CONNECTION, _CONNECTION, _COST, word]
            cells += [*_PROPER_NOUN, reading, word, *"*****"]
        elif len(cells) < _SUDACHI_COLUMNS:
            raise InputError(
                f"{path}:{line}: {len(cells)} columns; write one word a line, optionally with its "
                f"reading, or the {_SUDACHI_COLUMNS} columns of a Sudachi user dictionary"
            )
        csv.writer(entries, lineterminator="\n").writerow(cells)
    return entries.getvalue()


def open_dictionary(entries: str | None, cache: Path | None) -> Dictionary:
    """The system dictionary with `entries`. Compiling takes seconds, so `cache` keeps it."""
    if not entries:
        return Dictionary()
    if cache is None:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            return open_dictionary(entries, Path(scratch))
    name = hashlib.sha256((dictionary_version("ja") + entries).encode()).hexdigest()[:24]
    path = cache / f"{name}.dic"
    config = Config(user=[str(path.resolve())])
    with suppress(SudachiError):  # It is absent or damaged.
        return Dictionary(config=config)
    _compile(entries, path)
    return Dictionary(config=config)


def _compile(entries: str, path: Path) -> None:
    system = files("sudachidict_core") / "resources" / "system.dic"
    log.info("Compiling the user dictionary.")
    with staged_file(path) as staging:
        try:
            build_user_dic(system=str(system), lex=[entries.encode()], output=staging)
        except SudachiError as error:
            cause = " ".join(str(error).rpartition("': ")[2].strip(": ").split())
            raise InputError(
                f"Sudachi refuses the user dictionary (entry {cause}); mend that entry"
            ) from error
