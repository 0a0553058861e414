"""Small queries that several parts need."""

from sqlalchemy import Connection, Table, func, select

from reflexion.core.errors import InputError, NotFound
from reflexion.store import tables


def find_id(connection: Connection, table: Table, start: str, noun: str) -> str:
    """Return the id in `table` that begins with `start`. It is an error if there is none, or more than one."""
    if start.isascii() and start.isalnum():
        begins = table.c.id.between(start, start + "z") & (func.substr(table.c.id, 1, len(start)) == start)
        found: list[str] = list(connection.scalars(select(table.c.id).where(begins).limit(2)))
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(f'more than one {noun} starts with "{start}"; give more of the id')
    command = {"token": "token list", "example": "lessons list --examples"}.get(noun, f"{noun}s list")
    raise NotFound(f'no {noun} has the id "{start}"; reflexion {command} shows the ids')


def setting(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(tables.settings.c.value).filter_by(name=name))
    return value


def set_setting(connection: Connection, name: str, value: str | None) -> None:
    connection.execute(tables.settings.delete().filter_by(name=name))
    if value is not None:
        connection.execute(tables.settings.insert().values(name=name, value=value))
