"""The commonest ways in which answers were wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from reflexion.core.limits import parse_json
from reflexion.core.text import as_text, shorten

_MOST = 10
_LONGEST = 80  # characters of an answer


@dataclass(frozen=True)
class Confusion:
    right: str
    given: str
    times: int


def commonest(pairs: Iterable[tuple[str, str]]) -> list[Confusion]:
    """Return the commonest confusions among (right, given) pairs. Two JSON objects are compared field by field."""
    counts = Counter(confusion for right, given in pairs for confusion in _differences(right, given))
    return [Confusion(right, given, times) for (right, given), times in counts.most_common(_MOST)]


def _differences(right: str, given: str) -> Iterator[tuple[str, str]]:
    wanted = _object_in(right)
    found = _object_in(given)
    if wanted is None or found is None:
        yield shorten(right, _LONGEST), shorten(given, _LONGEST) or "(no answer)"
        return
    for key in wanted | found:
        name = shorten(key, _LONGEST)
        if key not in found:
            yield f"a value for {name}", "none"
        elif key not in wanted:
            yield f"no {name}", "a value for it"
        elif as_text(wanted[key]) != as_text(found[key]) or type(wanted[key]) is not type(found[key]):
            yield f"a value for {name}", "another"


def _object_in(text: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        value = parse_json(text)
        if isinstance(value, dict):
            return value
    return None
