"""Reading the text files that users hand us, however their editor saved them."""

import codecs
import os
from pathlib import Path
from typing import BinaryIO, TypeAlias

from reflexion.core.ambient import warn
from reflexion.core.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def read_file(path: PathLike, what: str, megabytes: int = 10) -> str:
    """The text of the file at `path`. `what` names its use in messages, such as "the test file"."""
    try:
        with Path(path).open("rb") as stream:
            return read_stream(stream, f"{what} {path}", megabytes)
    except FileNotFoundError:
        raise InputError(f"{what} {path} does not exist; check the path") from None
    except OSError as error:
        raise InputError(f"{what} {path} cannot be read: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, megabytes: int = 10) -> str:
    data = stream.read(megabytes * 1_000_000 + 1)
    if len(data) > megabytes * 1_000_000:
        raise InputError(f"{name} is over the limit of {megabytes} MB; make it smaller")
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
        if "\0" not in text:
            warn(f"{name} is not UTF-8 and was read as Windows-1252; if letters look wrong, save it as UTF-8")
    if "\0" in text:
        raise InputError(f"{name} is not a text file; save it as plain text in UTF-8")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # UTF-16 without a mark shows as a zero in every other byte.
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if data[start:200:2].count(0) > len(data[:200]) / 3:
            return encoding
    return "utf-8"
