"""Running one query on SQLite or PostgreSQL, read-only and within limits on time and rows."""

import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion.core.ambient import warn
from reflexion.core.errors import InputError, StoreError, missing_extra

_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_LONGEST_VALUE = 10_000_000
_LARGEST_RESULT = 200_000_000
_READ_ONLY = "only one SELECT may run, since the database is read-only"
# The classes of SQLSTATE for trouble with the connection, the login, the database's name or the server.
_SERVER_FAULTS = ("08", "28", "3D", "53", "57", "58")
_POSTGRES_SCHEMA = """
    SELECT format('CREATE TABLE %s (%s);', c.oid::regclass,
        string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum))
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'v', 'm', 'p') AND NOT relispartition AND attnum > 0 AND NOT attisdropped
        AND nspname NOT IN ('pg_catalog', 'information_schema') AND has_table_privilege(c.oid, 'SELECT')
    GROUP BY c.oid ORDER BY c.oid"""


class QueryFailed(Exception):
    """A query failed through its own fault, and not because of a problem with the database."""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[tuple[Any, ...]]


@dataclass(frozen=True)
class Database:
    """A read-only database. Each query gets a connection of its own, so that it cannot affect the next."""

    location: str
    seconds: float
    max_rows: int

    @property
    def is_postgres(self) -> bool:
        return self.location.startswith(("postgresql://", "postgres://"))

    def query(self, sql: str) -> Table:
        if "\0" in sql:
            raise QueryFailed("it holds a null character")
        if self.is_postgres:
            table = self._on_postgres(sql)
        else:
            table = self._on_sqlite(sql)
        if len(table.rows) > self.max_rows:
            raise QueryFailed(f"it returned more than {self.max_rows:,} rows")
        return table

    def schema(self) -> str:
        sqlite = "SELECT sql || ';' FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'"
        return "\n".join(row[0] for row in self.query(_POSTGRES_SCHEMA if self.is_postgres else sqlite).rows)

    @property
    def _too_slow(self) -> QueryFailed:
        return QueryFailed(f"it was stopped at the time limit of {self.seconds:g} s")

    def _on_sqlite(self, sql: str) -> Table:
        with closing(self._open_sqlite()) as connection:
            deadline = time.monotonic() + self.seconds
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            connection.set_authorizer(_only_reads)
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
            connection.text_factory = lambda data: data.decode(errors="replace")
            try:
                cursor = connection.execute(sql)
                rows = []
                size = 0
                for row in cursor:
                    rows.append(row)
                    size += sum(len(one) for one in row if isinstance(one, str | bytes))
                    if size > _LARGEST_RESULT:
                        raise QueryFailed(f"it returned more than {_LARGEST_RESULT // 1_000_000} MB")
                    if len(rows) > self.max_rows:
                        break
            except sqlite3.Error as error:
                name = getattr(error, "sqlite_errorname", "")
                if name.startswith(("SQLITE_BUSY", "SQLITE_CORRUPT", "SQLITE_IOERR")):
                    raise StoreError(f"the database {self.location} cannot be read: {error}") from None
                if name == "SQLITE_INTERRUPT":
                    raise self._too_slow from None
                if name in ("SQLITE_AUTH", "SQLITE_READONLY") or "one statement" in str(error):
                    raise QueryFailed(_READ_ONLY) from None
                raise QueryFailed(error) from None
            if not cursor.description:
                raise QueryFailed(_READ_ONLY)
            return Table([column[0] for column in cursor.description], rows)

    def _open_sqlite(self) -> sqlite3.Connection:
        path = Path(self.location.removeprefix("sqlite:///")).expanduser()
        if not path.is_file():
            raise InputError(f"the database {path} does not exist; give a SQLite file or a postgresql:// address")
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=self.seconds)
        try:
            connection.execute("SELECT count(*) FROM sqlite_master")
        except sqlite3.Error as error:
            connection.close()
            kind = InputError if error.sqlite_errorname == "SQLITE_NOTADB" else StoreError
            raise kind(f"the database {path} cannot be read as SQLite: {error}") from None
        return connection

    def _on_postgres(self, sql: str) -> Table:
        try:
            import psycopg
        except ImportError:
            raise missing_extra("PostgreSQL", "postgres") from None
        try:
            with closing(psycopg.connect(self.location, connect_timeout=10)) as connection:  # closed, never committed
                if connection.info.parameter_status("is_superuser") == "on":
                    warn("model-written SQL runs as a superuser; connect as a role that can only SELECT")
                connection.read_only = True
                connection.execute("SELECT set_config('statement_timeout', %s, true)", [f"{self.seconds * 1000:.0f}"])
                # A server's cursor takes exactly one SELECT, and sends no more rows than are asked for.
                cursor = connection.cursor("candidate")
                with cursor:
                    rows = cursor.execute(sql).fetchmany(self.max_rows + 1)
                    return Table([column.name for column in cursor.description or ()], rows)
        except psycopg.errors.QueryCanceled:
            raise self._too_slow from None
        except psycopg.Error as error:
            is_query_state = error.sqlstate and error.sqlstate[:2] not in _SERVER_FAULTS
            if isinstance(error, psycopg.DataError) or is_query_state:
                words = " ".join(filter(None, (error.diag.message_primary or str(error), error.diag.message_hint)))
                writes = (
                    error.sqlstate == "25006"
                    or "multiple commands" in words
                    or not sql.lstrip("( \n").lower().startswith(("select", "with", "values", "table", "-", "/"))
                )
                raise QueryFailed(_READ_ONLY if writes else words) from None
            raise StoreError(f"the database cannot be read: {' '.join(str(error).split())}") from None


def _only_reads(action: int, table: str | None, *_: object) -> int:
    """A SQLite authorizer that denies everything but reading."""
    # Table-valued functions such as json_each declare themselves by what looks like an update of the schema.
    harmless = action in _READS or (action == sqlite3.SQLITE_UPDATE and table == "sqlite_master")
    if harmless:
        return sqlite3.SQLITE_OK
    return sqlite3.SQLITE_DENY
