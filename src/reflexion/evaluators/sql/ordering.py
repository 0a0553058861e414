"""Finding the rows of a gold query that may change places, because its ORDER BY leaves them tied."""

import re
from collections import Counter
from collections.abc import Callable

from reflexion.evaluators.sql.comparing import Rows

_OPAQUE = re.compile(r"(?s)'[^']*'|\"[^\"]*\"|--[^\n]*|/\*.*?\*/")


def is_ordered(query: str) -> bool:
    """Whether the query has an ORDER BY of its own, and not just within a subquery, a window or a string."""
    return bool(re.search(r"\border\s+by\b", _outermost(query), re.IGNORECASE))


def tied_groups(query: str, rows: Rows, run: Callable[[str], Rows]) -> list[Rows]:
    """Split the gold `rows` into groups of ties. The last group also has the tied rows that a plain LIMIT cut off.

    The query is run twice, with its ties broken in ascending and in descending order. A group ends wherever both runs
    have given the same rows so far.
    """
    outermost = _outermost(query)
    limit = re.search(r"\b(?:limit|offset|fetch)\b", outermost, re.IGNORECASE)
    if limit:
        ordered = query[: limit.start()]
        ending = query[limit.start() :]
    else:
        ordered = query
        ending = ""
    if re.fullmatch(r"(?i)limit\s+\d+\s*", ending):
        ending = ""
    columns = range(1, len(rows[0]) + 1)
    ascending = "".join(f", {number} ASC" for number in columns)
    descending = "".join(f", {number} DESC" for number in columns)
    up = run(f"{ordered}\n{ascending} {ending}")
    down = run(f"{ordered}\n{descending} {ending}")
    groups: list[Rows] = []
    difference: Counter[str] = Counter()
    start = 0
    for end, (one, other) in enumerate(zip(up, down, strict=False), start=1):
        for key, step in ((repr(one), 1), (repr(other), -1)):
            difference[key] += step
            if not difference[key]:
                del difference[key]
        if not difference:
            groups.append(up[start:end])
            start = end
        if start >= len(rows):
            return groups
    return [*groups, rows[start:]]


def _outermost(query: str) -> str:
    """Return `query` with its strings, comments and brackets replaced by spaces, so that positions stay the same."""

    def blank(found: re.Match[str]) -> str:
        return " " * len(found[0])

    query = _OPAQUE.sub(blank, query)
    while (flatter := re.sub(r"\([^()]*\)", blank, query)) != query:
        query = flatter
    return query
