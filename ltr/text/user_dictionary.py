"""A site's own words, which Sudachi then keeps whole."""

import csv
import hashlib
import io
import re
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from sudachipy import Config, Dictionary, SplitMode, Tokenizer
from sudachipy.errors import SudachiError
from sudachipy.sudachipy import build_user_dic

from ltr.errors import InputError
from ltr.progress import log
from ltr.storage import Arrays, cached_arrays
from ltr.text.analyser import dictionary_version
from ltr.text.cleaning import clean
from ltr.text.word_lists import read_word_lists

_SUDACHI_COLUMNS = 18
_IS_KANA = re.compile("[ぁ-ヿｦ-ﾟ ]+").fullmatch
_SEPARATOR = re.compile("(?<=[a-zァ-ー])[-._&・](?=[a-zァ-ー])")
# Sudachi is given such a word without its separators. In a mix of scripts they only divide.
_IS_JOINED = re.compile("[a-z]+(?:[-._&・][a-z]+)+|[ァ-ー]+(?:[-・][ァ-ー]+)+").fullmatch
_CONNECTION = "4786"  # How a proper noun connects to its neighbours.
_PROPER_NOUN = ("名詞", "固有名詞", "一般", "*", "*", "*")
# A plain word is stored with this cost, which `_cost` replaces when the dictionary is compiled.
_COST_TO_CHOOSE = "-3000"
# Sudachi advises 5000 to 9000 for a noun. With a lower cost, the word would also be matched
# across the boundaries of other words.
_USUAL_COST, _COST_OF_KNOWN_WORD = 7000, 9000
# What connecting a proper noun to two full stops costs, and how much neighbours may change that.
_CONNECTION_COST, _MARGIN = 2945, 2500


def read_user_dictionary(path: Path | str, *, encoding: str | None = None) -> str:
    """The entries for `AnalyserSettings`, from `word[,reading]` lines or Sudachi's own CSV."""
    normaliser = Dictionary().text_normalizer()
    entries = io.StringIO()
    header: list[str] = []
    for line, cells in read_word_lists(path, encoding=encoding):
        header = header or (cells if _is_header(cells) else [])
        word, reading = normaliser.normalize(clean(cells[0])).strip(), cells[-1]
        if 2 < len(cells) <= len(header):
            cells += [""] * (len(header) - len(cells))
        elif not header and word and (len(cells) == 1 or (len(cells) == 2 and _IS_KANA(reading))):
            if not (word.isalnum() or _IS_JOINED(word)):
                log.warning("%s:%d: %r is still split at its spaces or symbols.", path, line, word)
            cells = [word, _CONNECTION, _CONNECTION, _COST_TO_CHOOSE, word]
            cells += [*_PROPER_NOUN, reading, word, *"*****"]
        elif header or len(cells) < _SUDACHI_COLUMNS:
            raise InputError(
                f"{path}:{line}: not an entry; write one word a line, optionally with its reading "
                f"in kana. Sudachi's source format needs {_SUDACHI_COLUMNS} columns, or a header "
                "below all plain words and no more columns than that has"
            )
        csv.writer(entries, lineterminator="\n").writerow(cells)
    return entries.getvalue()


def _is_header(row: list[str]) -> bool:
    return {"indexform", "leftid"} <= {cell.replace("_", "").lower() for cell in row}


def open_dictionary(config: Config, entries: str | None, cache: Path | None) -> Dictionary:
    """The system dictionary with `entries`. Compiling takes seconds, so `cache` keeps it."""
    if not entries:
        return Dictionary(config=config)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # Sudachi maps the file into memory, so it gets a copy that nobody else can overwrite.
        path = Path(scratch) / "user.dic"
        if cache is None:
            _compile(entries, path)
        else:
            name = hashlib.sha256((dictionary_version("ja") + entries).encode()).hexdigest()[:24]
            stored = cached_arrays(cache / name, lambda: _compile(entries, path))
            path.write_bytes(stored["dictionary"].tobytes())
        return Dictionary(config=config.update(user=[str(path)]))


def _cost(word: str, tokenizer: Tokenizer) -> int:
    """The highest cost at which `word` is kept whole, so that it disturbs other words least."""
    reading = tokenizer.tokenize(f"。{word}。")
    if len(reading) == 3 and not reading[1].is_oov():
        return _COST_OF_KNOWN_WORD  # It is whole already, so the entry need not win.
    return min(_USUAL_COST, int(reading.get_internal_cost()) - _CONNECTION_COST - _MARGIN)


def _sources(entries: str) -> list[bytes]:
    """The CSV files from which Sudachi compiles the entries."""
    # The rows in Sudachi's older format come first, and then the current one with its header.
    every = list(csv.reader(io.StringIO(entries)))
    header = next((number for number, row in enumerate(every) if _is_header(row)), len(every))
    older, current = every[:header], every[header:]
    tokenizer = Dictionary().tokenizer(SplitMode.A)
    for row in older:
        if row[1:4] == [_CONNECTION, _CONNECTION, _COST_TO_CHOOSE]:
            # A code such as AB-Net reaches Sudachi without its separators.
            row[0] = _SEPARATOR.sub("", row[0]) or row[0]
            row[3] = str(_cost(row[0], tokenizer))
    sources = []
    for rows in filter(None, (older, current)):
        source = io.StringIO()
        csv.writer(source, lineterminator="\n").writerows(rows)
        sources.append(source.getvalue().encode())
    return sources


def _compile(entries: str, path: Path) -> Arrays:
    system = files("sudachidict_core") / "resources" / "system.dic"
    log.info("Compiling the user dictionary.")
    try:
        build_user_dic(system=str(system), lex=_sources(entries), output=path)
    except SudachiError as error:
        cause = " ".join(str(error).rpartition("': ")[2].strip(": ").split())
        raise InputError(
            f"Sudachi refuses the user dictionary (entry {cause}); mend that entry"
        ) from error
    return {"dictionary": np.fromfile(path, np.uint8)}
