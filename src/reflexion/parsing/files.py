"""Reading the text files that users hand us, however their editor saved them."""

import codecs
import gzip
import io
import os
import re
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, BinaryIO, TypeAlias, cast

from reflexion.core.ambient import warn
from reflexion.core.errors import InputError
from reflexion.core.limits import STREAMED_FILE_BYTES, TEXT_FILE_BYTES, too_large

PathLike: TypeAlias = str | os.PathLike[str]

# What editors and spreadsheets save in. More code pages would win over the Western one by chance.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp932", "cp949", "cp1252", "gb18030"),
)
_START = 200  # bytes
_SAMPLE = 200_000
_PIECE = 1 << 16
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(path: PathLike, what: str, limit: int = TEXT_FILE_BYTES) -> str:
    """The text of the file at `path`. `what` names its use in messages, such as "the test file"."""
    with _explained(f"{what} {path}"), Path(path).open("rb") as stream:
        return read_stream(stream, f"{what} {path}", limit)


def read_stream(stream: BinaryIO, name: str, limit: int = TEXT_FILE_BYTES) -> str:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise too_large(name, limit)
    return _decoded(io.BytesIO(data), name, limit).read().lstrip("\ufeff").removesuffix("\x1a")


@contextmanager
def open_text(path: PathLike, what: str, limit: int = STREAMED_FILE_BYTES) -> Iterator[IO[str]]:
    """Open a large file, to be read piece by piece. It may be gzipped or a pipe, and `-` is standard input."""
    if path == "-":
        name = "standard input"
    else:
        name = f"{what} {path}"
    with _explained(name), ExitStack() as stack:
        stream: IO[bytes] = sys.stdin.buffer
        if path != "-":
            stream = stack.enter_context(Path(path).open("rb"))
        if path == "-" or not stream.seekable():
            pieces = _pieces(stream, name, limit)
            stream = stack.enter_context(tempfile.TemporaryFile())
            stream.writelines(pieces)
        if _start(stream).startswith(b"\x1f\x8b"):
            stream = cast("IO[bytes]", stack.enter_context(gzip.open(stream)))
        if _start(stream).startswith(_WORKBOOKS):
            raise InputError(f"{name} is a workbook or an archive; save it as CSV")
        yield _decoded(stream, name, limit)


def write_file(path: PathLike, text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


def require_writable(path: Path) -> None:
    """Refuse, before anything is paid for, a file that is written only at the end."""
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written; name a file in a folder that exists and that you may write to")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist; check the path") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def encoding_of(stream: IO[bytes]) -> str:
    """Detect the encoding from the start of the stream and from its lines that are not ASCII, wherever they are."""
    import chardet

    sample = bytearray()
    while len(sample) < _SAMPLE and (line := stream.readline(_SAMPLE)):
        if len(sample) < _START or not line.isascii() or b"\0" in line:
            sample += line
    # Cyrillic has whole words beyond ASCII. A lone such letter is an accent, which chardet may take for Cyrillic too.
    cyrillic = []
    if re.search(rb"[\xc0-\xff]{3}", sample):
        cyrillic = ["cp1251"]
    found = chardet.detect(sample, include_encodings=["ascii", *_ENCODINGS, *cyrillic])["encoding"]
    if found in (None, "ascii"):
        return "utf-8"
    return str(found)


def _decoded(stream: IO[bytes], name: str, limit: int) -> IO[str]:
    """Check the whole stream's size and encoding, so that a bad file is refused before any of it is used."""
    is_ascii = True
    for piece in _pieces(stream, name, limit):
        is_ascii = is_ascii and piece.isascii() and b"\0" not in piece
    encoding = "utf-8"
    if not is_ascii:
        stream.seek(0)
        encoding = encoding_of(stream)
        _require_text(stream, encoding, name)
    if not encoding.lower().startswith("utf"):
        warn(f"{name} is not UTF-8 and was read as {encoding}; if letters look wrong, save it as UTF-8")
    stream.seek(0)
    return io.TextIOWrapper(cast("BinaryIO", stream), encoding)


def _require_text(stream: IO[bytes], encoding: str, name: str) -> None:
    stream.seek(0)
    pieces = iter(lambda: stream.read(_PIECE), b"")
    try:
        is_text = not any("\0" in piece for piece in codecs.iterdecode(pieces, encoding))
    except UnicodeError:
        is_text = False
    if not is_text:
        raise InputError(f"{name} is not a text file, or mixes encodings; save it as plain text in UTF-8")


def _pieces(stream: IO[bytes], name: str, limit: int) -> Iterator[bytes]:
    """Yield the stream's bytes up to `limit`. The size of a pipe or a gzipped file is known only by reading it."""
    size = 0
    while piece := stream.read(_PIECE):
        size += len(piece)
        if size > limit:
            raise too_large(name, limit, "split it")
        yield piece


def _start(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    start = stream.read(_START)
    stream.seek(0)
    return start
