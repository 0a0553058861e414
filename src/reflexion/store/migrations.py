"""The steps from an empty database to today's tables. A step that has been released never changes."""

from collections.abc import Callable

from sqlalchemy import Connection, func, inspect, select

from reflexion.core.errors import StoreError
from reflexion.store import tables


def _journal(connection: Connection) -> None:
    connection.exec_driver_sql(
        """CREATE TABLE reflexion_runs (
            id TEXT NOT NULL PRIMARY KEY, started_at DOUBLE PRECISION NOT NULL, "user" TEXT, task TEXT NOT NULL,
            stop_reason TEXT NOT NULL, passed BOOLEAN NOT NULL, score DOUBLE PRECISION NOT NULL,
            attempts INTEGER NOT NULL, tokens BIGINT NOT NULL, cost DOUBLE PRECISION,
            seconds DOUBLE PRECISION NOT NULL)"""
    )
    connection.exec_driver_sql("CREATE INDEX reflexion_runs_by_time ON reflexion_runs (started_at)")
    connection.exec_driver_sql('CREATE INDEX reflexion_runs_by_user ON reflexion_runs ("user", started_at)')
    connection.exec_driver_sql(
        """CREATE TABLE reflexion_events (
            run_id TEXT NOT NULL, position INTEGER NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (run_id, position))"""
    )


STEPS: dict[str, Callable[[Connection], None]] = {"journal": _journal}


def version(connection: Connection, name: str) -> int:
    """How many steps the database has had. One from a newer release is refused."""
    if not inspect(connection).has_table(tables.migrations.name):
        return 0
    found: int = connection.scalar(select(func.max(tables.migrations.c.version))) or 0
    if found > len(STEPS):
        raise StoreError(
            f"the store {name} has format {found}, and this release reads up to {len(STEPS)}; upgrade reflexion"
        )
    return found


def upgrade(connection: Connection, name: str) -> None:
    """Take the missing steps, all within the caller's transaction."""
    done = version(connection, name)
    tables.migrations.create(connection, checkfirst=True)
    for number, (title, step) in list(enumerate(STEPS.items(), start=1))[done:]:
        step(connection)
        connection.execute(tables.migrations.insert().values(version=number, name=title))
