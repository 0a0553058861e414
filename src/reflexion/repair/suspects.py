"""Finding the code that a failure points to.

Showing it at once saves the model a search, which takes turns and skill.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from reflexion.repair.definitions import Definition, definitions

_PLACE = re.compile(r"([\w./-]{1,200}\.\w{1,5})(?:\", line |:|\()(\d{1,7})")
_CALL = re.compile(r"\b([A-Za-z_]\w*)!? ?\(|\.([A-Za-z_]\w*)\b")
_ROOM = 6000  # characters
_AROUND = 8  # lines, where a place is in no function
_DEPTH = 3
_NAMESAKES = 3  # a name with more definitions than this points to none


@dataclass(frozen=True)
class Suspect:
    path: str
    definition: Definition


def suspects(log: str, code: Mapping[str, str], tests: Mapping[str, str]) -> list[Suspect]:
    """Return the functions in `code` that `log` points to, then those that the failing `tests` call, and so on."""
    parsed = cache(lambda path: definitions(code[path] if path in code else tests[path]))
    places = list(_places(log, [*code, *tests]))
    enclosing = [
        Suspect(path, next((one for one in parsed(path) if one.start <= line < one.end), _window(line)))
        for path, line in places
    ]
    found = [one for one in enclosing if one.path in code]
    named = set(re.findall(r"\b[Tt]est\w+", log))
    failing = [one for one in enclosing if one.path in tests]
    for path, text in tests.items():
        if any(name in text for name in named):
            failing += [Suspect(path, one) for one in parsed(path) if one.name in named]
    trail = "\n".join([log, *(one.definition.text_in(tests[one.path]) for one in failing)])
    for _ in range(_DEPTH):
        called = list(dict.fromkeys(call[1] or call[2] for call in _CALL.finditer(trail)))
        for name in called[:100]:
            if len(name) < 2:
                continue
            files = [path for path in code if name in code[path]]
            namesakes = [Suspect(path, one) for path in files for one in parsed(path) if one.name == name]
            if len(namesakes) <= _NAMESAKES:
                found += namesakes
        found = _within_room(found, code)
        trail = "\n".join(one.definition.text_in(code[one.path]) for one in found)
    return found


def _places(log: str, known: list[str]) -> Iterator[tuple[str, int]]:
    """Yield the path and zero-based line of each place in `log` that matches exactly one `known` file."""
    for written, line in list(dict.fromkeys(_PLACE.findall(log)))[:50]:
        written = written.removeprefix("./")
        fitting = [path for path in known if path == written]
        if not fitting:
            fitting = [path for path in known if path.endswith(f"/{written}")]
        if len(fitting) == 1:
            yield fitting[0], int(line) - 1


def _window(line: int) -> Definition:
    return Definition("", max(line - _AROUND, 0), line + _AROUND)


def _within_room(found: list[Suspect], code: Mapping[str, str]) -> list[Suspect]:
    kept = []
    room = _ROOM
    for one in dict.fromkeys(found):
        size = len(one.definition.text_in(code[one.path]))
        if size <= room:
            kept.append(one)
            room -= size
    return kept
