"""A text file, gzipped or not, as blocks of whole UTF-8 lines."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyarrow as pa

from ltr.errors import InputError

BLOCK_BYTES = 4 * 2**20
_BYTE_ORDER_MARK = "\ufeff".encode()
NAME_THE_ENCODING = (
    "name its encoding with --encoding (cp932 for Japanese Windows, utf-16 for Excel's Unicode "
    "text), or save every file as UTF-8"
)

# Sizes far above real use. Past them the input is almost surely not what it was taken for.
MAX_POST_CHARACTERS = 1_000_000
MAX_QUERY_CHARACTERS = 10_000
MAX_CANDIDATES = 100_000
MAX_ROW_BYTES = 16 * 2**20
MAX_FEATURES = 10_000


def suffix_of(path: Path) -> str:
    """The suffix that names the format: `.tsv` for `a.TSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_bytes(path: Path) -> IO[bytes]:
    try:
        return cast(IO[bytes], gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the path of a readable file") from error


def text_blocks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """Blocks that end with a line feed, which is also what CRLF becomes. No byte-order mark."""
    line, rest, mac = 1, b"", False
    for number, (chunk, more) in enumerate(pairwise(chain(text_chunks(path, encoding), [b""]))):
        if number == 0:
            chunk = chunk.removeprefix(_BYTE_ORDER_MARK)
            if b"\0" in chunk[:4]:
                raise InputError(f"{path}:1: this is not UTF-8 text; {NAME_THE_ENCODING}")
            mac = _ends_lines_with_cr(chunk)  # Elsewhere a lone CR is part of a post.
        if mac:
            chunk = chunk.replace(b"\r", b"\n")
        if not more and not chunk.endswith(b"\n"):
            chunk += b"\n"
        end = chunk.rfind(b"\n") + 1
        if end:
            block, rest = rest + memoryview(chunk)[:end], chunk[end:]
            yield _checked(block, path, line)
            line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        elif len(rest := rest + chunk) >= MAX_ROW_BYTES:
            raise InputError(
                f"{path}:{line}: a line is over the limit of {MAX_ROW_BYTES >> 20} MB; "
                "write one record a line"
            )


def _ends_lines_with_cr(text: bytes) -> bool:
    """As Excel's "CSV (Macintosh)" does, which has line feeds only inside quoted cells."""
    if b"\r" not in text or b"\r\n" in text:
        return False
    unquoted = b"".join(text.split(b'"')[::2])
    return b"\r" in unquoted and b"\n" not in unquoted


def text_chunks(path: Path, encoding: str | None) -> Iterator[bytes]:
    """The file as UTF-8, cut anywhere."""
    with open_bytes(path) as stream:
        try:
            if encoding is None:
                yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
            else:
                _refuse_utf8(path, cast(io.BufferedReader, stream).peek(4096), encoding)
                with io.TextIOWrapper(stream, encoding, newline="") as text:
                    yield from iter(lambda: text.read(BLOCK_BYTES // 2).encode(), b"")
        except LookupError as error:
            raise InputError(
                f"{encoding!r} is not an encoding; try --encoding cp932, euc-jp or utf-16"
            ) from error
        except UnicodeError as error:
            raise InputError(f"{path}: this is not {encoding} text; {NAME_THE_ENCODING}") from error
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(
                f"{path}: not a whole gzip file; fetch it again, or drop .gz from its name"
            ) from error


def _refuse_utf8(path: Path, start: bytes, encoding: str) -> None:
    """UTF-8 often decodes as cp932 without an error, into nonsense."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(start)
    is_unicode = codecs.lookup(encoding).name.startswith("utf")
    if not is_unicode and not text.isascii() and "\ufffd" not in text:
        raise InputError(
            f"{path}: this is UTF-8 text, not {encoding}; give --encoding utf-8, and save the "
            "files of one command in one encoding"
        )


def _checked(block: bytes, path: Path, line: int) -> bytes:
    offsets = pa.py_buffer(np.array([0, len(block)], np.int64))
    try:  # Several times faster than decoding.
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(block)).validate(full=True)
    except pa.ArrowInvalid as error:
        line += block.decode(errors="replace").partition("\ufffd")[0].count("\n")
        raise InputError(f"{path}:{line}: this is not UTF-8 text; {NAME_THE_ENCODING}") from error
    return block.replace(b"\r\n", b"\n") if b"\r" in block else block


class TextFile:
    """A file that is read once, so that it may be a pipe, with its first lines on view."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        self._blocks = text_blocks(path, encoding)
        self._first = next(self._blocks, b"")
        self.head = [line.decode() for line in islice(io.BytesIO(self._first), 50)]

    def __iter__(self) -> Iterator[bytes]:
        if self._first:
            yield self._first
        yield from self._blocks
