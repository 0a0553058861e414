"""JSON values one after another, or in one list, with no more than one of them in memory."""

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


class _Typed(float):
    """A number whose `str` is what was typed, so that 1.10 does not become 1.1."""

    __slots__ = ("text",)
    text: str

    def __str__(self) -> str:
        return self.text


def _typed(text: str) -> float:
    number = _Typed(text)
    number.text = text
    return number


_DECODER = json.JSONDecoder(parse_float=_typed, strict=False)


def read(text: IO[str], main: Sequence[str]) -> Iterator[tuple[str, Any]]:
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
    """The records in an object such as `{"tasks": [...]}`."""
    if not isinstance(value, dict) or any(fold(key) in main for key in value):
        return None
    lists = [one for one in value.values() if isinstance(one, list) and one and isinstance(one[0], dict)]
    if len(lists) == 1 and any(fold(key) in main for key in lists[0][0]):
        return lists[0]
    return None


class _Window:
    def __init__(self, text: IO[str], main: Sequence[str]) -> None:
        self._text = text
        self._main = main
        self._held = ""
        self.at = 0
        self.line = 1

    def next_character(self) -> str:
        """Skip what stands between values. The end of the file gives nothing."""
        while True:
            between = _BETWEEN.match(self._held, self.at)
            assert between
            if between.end() < len(self._held) - 3 or not self._widen():
                self.advance(between.end())
                return self._held[self.at : self.at + 1]

    def value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._held, self.at)
            except json.JSONDecodeError as error:
                unfinished = error.pos > len(self._held) - 20 or error.msg.startswith("Unterminated")
                if not unfinished or not self._widen():
                    raise InputError(f"line {self.line}: not JSON ({error.msg.removesuffix(' at')})") from None
            except RecursionError:
                raise TooDeep(f"line {self.line}: the record") from None
            except ValueError:
                raise InputError(f"line {self.line}: a number has too many digits; put it in quotes") from None
            else:
                if end < len(self._held) - 3 or not self._widen():  # a number may go on
                    self.advance(end)
                    return value

    def advance(self, to: int) -> None:
        self.line += self._held.count("\n", self.at, to)
        self.at = to

    def _widen(self) -> bool:
        held = len(self._held) - self.at
        if held > RECORD_CHARACTERS:
            raise too_long(self.line)
        more = self._text.read(min(max(7 * held, _PIECE), RECORD_CHARACTERS + 4 - held))
        if more:
            self._held = self._held[self.at :] + more
            self.at = 0
            if _is_one_record_of_too_many_values(self._held, self._main):
                problem = f"the record is over the limit of {TASK_VALUES:,} values"
                raise InputError(f"line {self.line}: {problem}; make it smaller")
        return bool(more)


def _is_one_record_of_too_many_values(text: str, main: Sequence[str]) -> bool:
    """Counts the commas of the value that `text` starts with, which is far quicker than parsing it.

    An object that wraps a list of records has their main key many times, and may hold more.
    """
    if text.count(",") <= TASK_VALUES or sum(text.lower().count(f'"{key}"') for key in main) != 1:
        return False
    marks = _STRING.sub("", text).encode(errors="replace").translate(_DEPTH_CHANGE, _NO_MARK)
    end = indexOf(chain(accumulate(array("b", marks)), [0]), 0)
    return marks.count(0, 0, end) > TASK_VALUES
