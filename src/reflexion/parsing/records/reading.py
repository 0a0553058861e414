"""Detecting the format of a file of records, and reading it."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from pathlib import Path
from typing import IO, Any

from reflexion.core.errors import InputError
from reflexion.core.limits import HELD_FILE_BYTES, HELD_RECORDS, RECORD_CHARACTERS, STREAMED_FILE_BYTES, too_long
from reflexion.parsing.files import PathLike, open_text
from reflexion.parsing.records import objects, tables

_JSON = re.compile(r'\ufeff?\s*(?:```\w*\s*)?(?:\[\s*)?\{\s*"')
_TEXTS = re.compile(r'\ufeff?\s*\[\s*"')
_FENCE = re.compile(r"```\w*\s*")
_ABOVE_THE_HEADER = 20


class Line(str):
    """A line of a file that is neither JSON nor a table."""


class Place(str):
    """Where a record is, such as "tasks.csv, line 3". `within_file` is the part after the file's name."""

    within_file: str

    @classmethod
    def of(cls, file: PathLike, within_file: str) -> "Place":
        place = cls(f"{file}, {within_file}")
        place.within_file = within_file
        return place


def read_records(
    path: PathLike, what: str, main: Sequence[str], others: Sequence[str], limit: int = STREAMED_FILE_BYTES
) -> Iterator[tuple[Place, Any]]:
    """Yield each record's place and the record, which is a JSON value, a table's `Row`, or a `Line`.

    A table's header is the row that has one of the columns `main`, and the most of `others`.
    """
    name = "standard input" if path == "-" else path
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    with open_text(path, what, limit) as text:
        try:
            for place, record in _records(text, suffix, main, others):
                yield Place.of(name, place), record
        except InputError as error:
            error.args = (f"{name}, {error}",)
            raise


def all_records(path: PathLike, what: str, main: Sequence[str], others: Sequence[str]) -> list[tuple[Place, Any]]:
    """Return what `read_records` yields as a list. The limits are lower, since all of it is kept in memory."""
    records = list(islice(read_records(path, what, main, others, HELD_FILE_BYTES), HELD_RECORDS + 1))
    if len(records) > HELD_RECORDS:
        raise InputError(f"{what} {path} is over the limit of {HELD_RECORDS:,} records; split it")
    return records


def listed(value: Any, separators: str = ",;|") -> Any:
    """Split a cell such as "a, b" into a list. Any other value is returned as it is, or as `()` if it is empty."""
    if not isinstance(value, str):
        return value or ()
    return [part.strip() for part in re.split(f"[{separators}]", value) if part.strip()]


def _records(text: IO[str], suffix: str, main: Sequence[str], others: Sequence[str]) -> Iterator[tuple[str, Any]]:
    start = text.read(10_000)
    text.seek(0)
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(start) or (suffix != ".txt" and _TEXTS.match(start)):
        return objects.read(text, main)
    lines = _lines(text)
    top = list(islice(lines, _ABOVE_THE_HEADER))
    header = tables.find_header(top, main, others, "\t" if suffix == ".tsv" else ",")
    if header and (suffix in (".csv", ".tsv") or len(header.names) > 1):
        return tables.read(chain(top[header.line :], lines), header)
    if (suffix in (".csv", ".tsv") and any(line.strip() for line in top)) or tables.is_table(top):
        raise tables.NoHeader(main[0], top)
    return (
        (f"line {number}", Line(line.rstrip("\n"))) for number, line in enumerate(chain(top, lines), 1) if line.strip()
    )


def _lines(text: IO[str]) -> Iterator[str]:
    """Yield the lines of `text`. Code fences around it, as in text pasted from a chat, become blank lines."""
    fenced = None
    line = text.readline(RECORD_CHARACTERS + 1)
    for number in count(1):
        if not line:
            return
        if len(line) > RECORD_CHARACTERS:
            raise too_long(number)
        line = line.lstrip("\ufeff").removesuffix("\x1a")
        following = text.readline(RECORD_CHARACTERS + 1)
        opens = fenced is None and bool(line.strip())
        if opens:
            fenced = bool(_FENCE.fullmatch(line))
        if fenced and (opens or not following.strip()) and _FENCE.fullmatch(line):
            line = "\n"
        yield line
        line = following
