"""Writing records as JSON Lines or CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from reflexion.core.text import as_text, clip, encodable, harmless

_CELL = 32_000  # characters; Excel holds 32,767
# A formula starts with one of four signs or its full-width form. A spreadsheet that splits at semicolons also starts
# cells within our text; there, an item of a list is left alone unless it could call something.
_FORMULA = re.compile(
    r"(?:^|(?<=[;\t\n])(?! *[+-] [^(|!;\t\n]*(?:[;\t\n]|$)))(?= *[=+@\uff1d\uff0b\uff0d\uff20-])|^(?=[\t\n])"
)


def json_lines(records: Iterable[Any]) -> Iterator[str]:
    return (json.dumps(record) + "\n" for record in records)


def csv_lines(records: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Yield CSV for a spreadsheet, with a byte-order mark and the first record's keys as the header.

    Text that a spreadsheet would take for a formula is escaped.
    """
    for number, record in enumerate(records):
        if number == 0:
            yield "\ufeff" + _line(record)
        yield _line(record.values())


def _line(values: Iterable[Any]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue()


def _cell(value: Any) -> object:
    if isinstance(value, int | float):
        return value
    return _FORMULA.sub("'", clip(harmless(encodable(as_text(value))), _CELL))
