"""Reading JSON values that follow one another or are in one list, with only one of them in memory at a time."""

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from operator import indexOf
from typing import IO, Any

from reflexion.core.errors import InputError
from reflexion.core.limits import RECORD_CHARACTERS, TASK_VALUES, TooDeep, require_shallow, too_long
from reflexion.parsing.records.tables import fold

_BETWEEN = re.compile(r"(?:[\s,\ufeff\x1a]++|(?:```|//|#)[^\n]*+)*+")
_PIECE = 1 << 16
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_DEPTH_CHANGE = bytes.maketrans(b"[{]},", b"\x01\x01\xff\xff\x00")  # as signed bytes: 1, 1, -1, -1, 0
_NO_MARK = bytes(set(range(256)) - set(b"[{]},"))


class _FloatAsWritten(float):
    """A number whose `str` is its text in the file, so that 1.10 does not become 1.1."""

    __slots__ = ("text",)
    text: str

    def __str__(self) -> str:
        return self.text


def _float_as_written(text: str) -> float:
    number = _FloatAsWritten(text)
    number.text = text
    return number


_DECODER = json.JSONDecoder(parse_float=_float_as_written, strict=False)


def read(text: IO[str], main: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yield `(place, record)` for each JSON record in `text`. A record is known by one of the keys `main`."""
    window = _Window(text, main)
    in_list = False
    item = 0
    while character := window.next_character():
        if character == ("]" if in_list else "["):
            window.advance(window.at + 1)
            in_list = not in_list
            continue
        line = window.line
        value = window.value()
        inner = None
        if not in_list:
            inner = _wrapped(value, main)
        for record in inner or [value]:
            item += 1
            if inner:
                place = f"item {item}"
            elif in_list:
                place = f"line {line}, item {item}"
            else:
                place = f"line {line}"
            require_shallow(record, f"{place}: the record")
            yield place, record
    if in_list:
        raise InputError(f"line {window.line}: the list is not closed, so the file may be cut off; end it with ]")


def _wrapped(value: Any, main: Sequence[str]) -> list[Any] | None:
    """Return the records in a wrapper such as `{"tasks": [...]}`, or None if `value` is not one."""
    if not isinstance(value, dict) or any(fold(key) in main for key in value):
        return None
    lists = [one for one in value.values() if isinstance(one, list) and one and isinstance(one[0], dict)]
    if len(lists) == 1 and any(fold(key) in main for key in lists[0][0]):
        return lists[0]
    return None


class _Window:
    """A buffer over a stream of JSON, which grows until it holds the next value."""

    def __init__(self, text: IO[str], main: Sequence[str]) -> None:
        self._text = text
        self._main = main
        self._buffer = ""
        self.at = 0
        self.line = 1

    def next_character(self) -> str:
        """Skip what stands between values, and return the next character, or "" at the end of the file."""
        while True:
            between = _BETWEEN.match(self._buffer, self.at)
            assert between
            if between.end() < len(self._buffer) - 3 or not self._read_more():
                self.advance(between.end())
                return self._buffer[self.at : self.at + 1]

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self.at)
            except json.JSONDecodeError as error:
                unfinished = error.pos > len(self._buffer) - 20 or error.msg.startswith("Unterminated")
                if not unfinished or not self._read_more():
                    raise InputError(f"line {self.line}: not JSON ({error.msg.removesuffix(' at')})") from None
            except RecursionError:
                raise TooDeep(f"line {self.line}: the record") from None
            except ValueError:
                raise InputError(f"line {self.line}: a number has too many digits; put it in quotes") from None
            else:
                if end < len(self._buffer) - 3 or not self._read_more():  # a number may go on
                    self.advance(end)
                    return value

    def advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self.at, to)
        self.at = to

    def _read_more(self) -> bool:
        held = len(self._buffer) - self.at
        if held > RECORD_CHARACTERS:
            raise too_long(self.line)
        more = self._text.read(min(max(7 * held, _PIECE), RECORD_CHARACTERS + 4 - held))
        if more:
            self._buffer = self._buffer[self.at :] + more
            self.at = 0
            if _is_one_record_of_too_many_values(self._buffer, self._main):
                problem = f"the record is over the limit of {TASK_VALUES:,} values"
                raise InputError(f"line {self.line}: {problem}; make it smaller")
        return bool(more)


def _is_one_record_of_too_many_values(text: str, main: Sequence[str]) -> bool:
    """Whether `text` starts with a single record that has too many values.

    This counts commas, which is far quicker than parsing. An object that wraps a list of records has their main key
    many times, and is allowed more values.
    """
    if text.count(",") <= TASK_VALUES or sum(text.lower().count(f'"{key}"') for key in main) != 1:
        return False
    marks = _STRING.sub("", text).encode(errors="replace").translate(_DEPTH_CHANGE, _NO_MARK)
    end = indexOf(chain(accumulate(array("b", marks)), [0]), 0)
    return marks.count(0, 0, end) > TASK_VALUES
