"""The migrations that lead from an empty database to the current tables."""

from collections.abc import Callable

from sqlalchemy import Connection, func, inspect, select

from reflexion.core.errors import StoreError
from reflexion.store import format_6, format_9, tables
from reflexion.store.cipher import Cipher

# Keyed by the format that each step produces. The other numbers were never released.
STEPS: dict[int, Callable[[Connection, Cipher | None], object]] = {6: format_6.migrate, 9: format_9.migrate}


def latest() -> int:
    return max(STEPS)


def version(connection: Connection, name: str) -> int:
    """Return the store's format, or 0 if the database is empty. Refuse a format that this release does not know."""
    if not _has_migrations(connection):
        return 0
    found: int = connection.scalar(select(func.max(tables.migrations.c.version))) or 0
    if found > latest():
        raise StoreError(
            f"the store {name} has format {found}, and this release reads up to {latest()}; upgrade reflexion"
        )
    if found and found not in STEPS:
        raise StoreError(
            f"the store {name} has format {found}, which no release wrote; export its lessons with the version that"
            " made it, and import them into a new store"
        )
    return found


def upgrade(connection: Connection, found: int, cipher: Cipher | None) -> None:
    """Run the migrations that come after the format `found`, all within the caller's transaction."""
    if not _has_migrations(connection):
        tables.migrations.create(connection)
    for number, step in STEPS.items():
        if number > found:
            step(connection, cipher)
            connection.execute(tables.migrations.insert().values(version=number, name=f"format {number}"))


def _has_migrations(connection: Connection) -> bool:
    """Whether the table of migrations exists.

    On PostgreSQL, only the first schema of the search path counts, since a later one may hold another store.
    """
    schema = None
    if connection.dialect.name == "postgresql":
        schema = connection.scalar(select(func.current_schema()))
    return inspect(connection).has_table(tables.migrations.name, schema)
