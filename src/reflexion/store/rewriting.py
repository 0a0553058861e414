"""Rewriting a table's rows in a migration."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, text


def each_row(
    connection: Connection, table: str, key: tuple[str, ...], which: str = "TRUE"
) -> Iterator[tuple[Row[Any], Callable[[str, str], None]]]:
    """Yield each row with a function `update(column, value)`. Rows may be large, so they are read one at a time."""
    this_row = " AND ".join(f"{name} = :{name}" for name in key)

    def update(place: dict[str, Any], column: str, value: str) -> None:
        connection.execute(text(f"UPDATE {table} SET {column} = :value WHERE {this_row}"), place | {"value": value})

    places = connection.execute(text(f"SELECT {', '.join(key)} FROM {table} WHERE {which}")).mappings().all()
    for place in map(dict, places):
        row = connection.execute(text(f"SELECT * FROM {table} WHERE {this_row}"), place).one()
        yield row, partial(update, place)
