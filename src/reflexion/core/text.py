"""Turning values into text, and keeping text within a size."""

import dataclasses
import json
import math
import re
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARK = "\n[... {:,} characters cut ...]\n"


def clip(text: str, limit: int) -> str:
    """Cut the middle out of `text`, so that it fits `limit` characters, and mark the cut."""
    if len(text) <= limit:
        return text
    keep = max(limit - len(_MARK.format(len(text))), 0)
    head = keep // 2
    return text[:head] + _MARK.format(len(text) - keep) + text[len(text) - (keep - head) :]


def shorten(text: str, limit: int) -> str:
    """Return the start of `text` on one line, within `limit` characters."""
    line = " ".join(text.split())
    if len(line) <= limit:
        return line
    return line[: limit - 3] + "..."


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(names: Sequence[str]) -> str:
    """Return the names as in "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """Return a line for each row, with the cells aligned in columns."""
    cells = [[" ".join(harmless(str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def plain(value: Any) -> Any:
    """Convert `value` to JSON's types. Anything that has no such form becomes its `str`."""
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if isinstance(value, type):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in _recorded(cast("Hashable", type(value)))}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    return str(value)


@lru_cache(maxsize=256)
def _recorded(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.metadata.get("recorded", True)]


def as_text(value: Any) -> str:
    """Return an output as a model or a command reads it: text as it is, and structures as JSON."""
    value = plain(value)
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def encodable(text: str) -> str:
    """Replace the lone surrogates in `text`, which JSON can carry and UTF-8 cannot."""
    if text.isascii():
        return text
    return text.encode("utf-8", "replace").decode()


def harmless(text: str) -> str:
    """Escape the control characters in `text`, so that it is safe to print on a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
