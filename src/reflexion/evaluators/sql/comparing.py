"""Comparing the results of two queries."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import chain, islice, product
from typing import Any

from reflexion.core.text import as_text

Rows = Sequence[Sequence[Any]]
_ARRANGEMENTS = 720
_TRIES = 50_000


def same(found: Rows, gold: Rows, ordered: bool) -> bool:
    """Return whether two results hold the same data.

    Columns may come in any order, and rows too unless `ordered`. Fractions are compared to twelve digits.
    """
    if not found or not gold:
        return not found and not gold
    if len(found) != len(gold) or len(found[0]) != len(gold[0]):
        return False
    ours = _columns(found)
    theirs = _columns(gold)
    shape = list if ordered else Counter
    shapes = [shape(column) for column in ours]
    fitting = [[number for number, one in enumerate(shapes) if one == shape(column)] for column in theirs]
    wanted = shape(zip(*theirs, strict=True))
    if any(len(numbers) != fitting.count(numbers) for numbers in fitting):  # equal columns must pair off
        return False
    orders = islice(_arrangements(fitting, ()), _ARRANGEMENTS)
    return any(shape(zip(*(ours[number] for number in order), strict=True)) == wanted for order in orders)


def in_order(found: Rows, groups: Sequence[Rows]) -> bool:
    """Return whether `found` goes through `groups` in turn, with the rows of each group in any order.

    `found` may end partway through the last group.
    """
    gold = [(place, *map(_value, row)) for place, group in enumerate(groups) for row in group]
    if not found or len(found) > len(gold) or len(found[0]) != len(gold[0]) - 1:
        return False
    places = [row[0] for row in gold[: len(found)]]
    ours = _columns(found)
    counts = [Counter(zip(places, column, strict=True)) for column in ours]
    fitting = []
    for column in range(1, len(gold[0])):
        allowed = Counter((row[0], row[column]) for row in gold)
        fitting.append([number for number, count in enumerate(counts) if count <= allowed])
    wanted = Counter(gold)
    orders = (order for order in islice(product(*fitting), _TRIES) if len(set(order)) == len(order))
    in_turn = chain([range(len(ours))], islice(orders, _ARRANGEMENTS))
    return any(Counter(zip(places, *(ours[n] for n in order), strict=True)) <= wanted for order in in_turn)


def _columns(rows: Rows) -> list[tuple[Any, ...]]:
    return [tuple(map(_value, column)) for column in zip(*rows, strict=True)]


def _arrangements(fitting: list[list[int]], chosen: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Yield each way to pick a different column from every list in `fitting`, starting with `chosen`."""
    if len(chosen) == len(fitting):
        yield chosen
        return
    for number in fitting[len(chosen)]:
        if number not in chosen:
            yield from _arrangements(fitting, (*chosen, number))


def _value(value: Any) -> Any:
    """Return a cell's value in a form that can be hashed and compared."""
    if isinstance(value, float | Decimal):
        if value != value:
            return "NaN"
        if float(value).is_integer():
            return int(value)
        return float(f"{value:.12g}")
    if isinstance(value, list | dict | date):
        return as_text(value)
    return value
