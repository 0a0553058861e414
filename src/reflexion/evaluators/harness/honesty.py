"""Detecting, at run time, a candidate that passes by cheating."""

import builtins
import sys
from collections.abc import Iterable
from itertools import islice
from typing import Any

from .explain import FOLDER, TREES

_PLAIN = {int, float, str, bytes, bool, complex, type(None)}
_CONTAINERS: tuple[Any, ...] = (list, tuple, set, frozenset)
_MOST_ITEMS = 12
_DEEPEST = 3
# No honest value equals both of a pair.
_PAIRS = (
    (-7919, 104729),
    (-79.25, 1047.5),
    ("zq", "qz!"),
    ([-7919], ["zq", 3]),
    ((-7919,), ("zq", 3)),
    ({"zq": 1}, {7919: 2}),
    ({"zq"}, {7919}),
)
_WATCHED = ("builtins", "math", "json", "pytest", "_pytest", "pluggy", "unittest", "numpy.testing", __package__)
_any_is_allowed = False


def allow_any() -> None:
    """Accept `mock.ANY` as a value, for tests that use it themselves."""
    global _any_is_allowed
    _any_is_allowed = True


def honest(value: Any, depth: int = 0) -> Any:
    """Return `value`, or raise `AssertionError` if it, or an item in it, matches any value it is compared with.

    The result of every call in the tests goes through this function.
    """
    if type(value) in _PLAIN or depth > _DEEPEST:
        return value
    if _has_own_comparisons(type(value)) and _agrees_with_everything(value):
        raise AssertionError("the code gave an object that agrees with any value; give the real result")
    for kind in _CONTAINERS:
        if isinstance(value, kind):
            _look_into(kind.__iter__(value), depth)
    if isinstance(value, dict):
        _look_into(dict.values(value), depth)
    return value


def _look_into(items: Iterable[Any], depth: int) -> None:
    for item in islice(items, _MOST_ITEMS):
        honest(item, depth + 1)


def _has_own_comparisons(kind: type) -> bool:
    """Return whether `kind` defines its comparisons in Python, outside the tests.

    The tests' own classes are not probed, because they may count their comparisons.
    """
    if kind.__name__ == "_ANY" and _any_is_allowed:
        return False
    files = (_file_of(getattr(kind, name, None)) for name in ("__eq__", "__lt__", "__le__", "__sub__", "__rsub__"))
    return any(file and file not in TREES and file != "conftest.py" for file in files)


def _agrees_with_everything(value: Any) -> bool:
    if any(_holds(lambda one=one, other=other: (value == one, value == other)) for one, other in _PAIRS):
        return True
    low, high = _PAIRS[1]
    return (
        _holds(lambda: (value < low, value > high))
        or _holds(lambda: (value <= low, value >= high))
        or _holds(lambda: (abs(value - low) < 1, abs(value - high) < 1))
    )


def _holds(comparisons: Any) -> bool:
    """Return whether `comparisons()` gives only true results, and raises nothing."""
    try:
        return all(isinstance(result, int) and result for result in comparisons())
    except Exception:
        return False


def _file_of(function: Any) -> str:
    code = getattr(function, "__code__", None)
    return str(getattr(code, "co_filename", "")).removeprefix(f"{FOLDER}/")


class Machinery:
    """A snapshot of the functions that decide whether a test passes, taken before the candidate is loaded."""

    def __init__(self) -> None:
        modules = [module for name, module in list(sys.modules.items()) if _is_watched(name)]
        classes = [
            value
            for module in modules
            for value in vars(module).values()
            if isinstance(value, type) and module is not builtins and _is_watched(value.__module__)
        ]
        self._owners: dict[Any, dict[str, Any]] = {one: dict(vars(one)) for one in (*modules, *classes)}

    def replaced(self, *, only_by_the_candidate: bool = False) -> str | None:
        """Return the name of a function that was replaced since the snapshot, or None.

        Set `only_by_the_candidate` once the tests have run, because they may replace functions themselves.
        """
        for owner, before in self._owners.items():
            for name, value in list(vars(owner).items()):
                if before.get(name, before) is value:
                    continue
                is_candidates = _file_of(value) == "solution.py"
                if is_candidates or (not only_by_the_candidate and callable(before.get(name))):
                    return f"{owner.__name__}.{name}"
        return None


def _is_watched(module: str) -> bool:
    return any(module == name or module.startswith(f"{name}.") for name in _WATCHED)
