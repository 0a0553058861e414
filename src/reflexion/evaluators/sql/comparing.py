"""Whether two results of a query are the same answer."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any

from reflexion.core.text import as_text

Rows = Sequence[Sequence[Any]]
_ARRANGEMENTS = 720


def same(found: Rows, gold: Rows, ordered: bool) -> bool:
    """Columns may come in any order, and rows too unless `ordered`. Fractions are compared to twelve digits."""
    if not found or not gold or (len(found), len(found[0])) != (len(gold), len(gold[0])):
        return not found and not gold
    ours, theirs = ([tuple(map(_value, column)) for column in zip(*rows, strict=True)] for rows in (found, gold))
    shape = list if ordered else Counter
    shapes = [shape(column) for column in ours]
    fitting = [[number for number, one in enumerate(shapes) if one == shape(column)] for column in theirs]
    wanted = shape(zip(*theirs, strict=True))
    if any(len(numbers) != fitting.count(numbers) for numbers in fitting):  # equal columns must pair off
        return False
    orders = islice(_arrangements(fitting, ()), _ARRANGEMENTS)
    return any(shape(zip(*(ours[number] for number in order), strict=True)) == wanted for order in orders)


def is_ordered(query: str) -> bool:
    """Whether the query has an ORDER BY of its own, and not just within a subquery, a window or a string."""
    query = re.sub(r"(?s)'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/", " ", query)
    while (flatter := re.sub(r"\([^()]*\)", " ", query)) != query:
        query = flatter
    return bool(re.search(r"\border\s+by\b", query, re.IGNORECASE))


def _arrangements(fitting: list[list[int]], chosen: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    if len(chosen) == len(fitting):
        yield chosen
        return
    for number in fitting[len(chosen)]:
        if number not in chosen:
            yield from _arrangements(fitting, (*chosen, number))


def _value(value: Any) -> Any:
    if isinstance(value, float | Decimal):
        return "NaN" if value != value else int(value) if float(value).is_integer() else float(f"{value:.12g}")
    return as_text(value) if isinstance(value, list | dict | date) else value
