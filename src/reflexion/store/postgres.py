"""A store in PostgreSQL with pgvector."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from sqlalchemy import Connection, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, OperationalError

from reflexion.core.errors import InputError, StoreError, missing_extra
from reflexion.store import tables
from reflexion.store.faults import Fault

_SET_UP_LOCK = 0x5245464C  # any number that other programs are unlikely to use
_PATIENCE = 30  # seconds to wait for a server that has gone away
# Without these, a network that drops packets would hold a client for hours.
_CONNECTING = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}
_CONNECTING |= {"tcp_user_timeout": "60000"}
_FAULTS = {  # by SQLSTATE
    "53100": Fault.FULL,
    **dict.fromkeys(("55P03", "40P01"), Fault.LOCKED),
    **dict.fromkeys(("25006", "42501"), Fault.FORBIDDEN),
    **dict.fromkeys(("XX001", "XX002"), Fault.DAMAGED),
}


class Postgres:
    """The PostgreSQL back end. With `schema`, the tables are in that schema, which is created if it is missing."""

    def __init__(self, address: str, schema: str | None = None) -> None:
        if not address.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise InputError(f"a store is a file or a postgresql:// address, not a {address.partition(':')[0]}:// one")
        if not find_spec("psycopg"):
            raise missing_extra("a PostgreSQL store", "postgres")
        try:
            url = make_url(address)
        except (ArgumentError, ValueError):
            raise InputError("the store's address cannot be read; write postgresql://USER@HOST:PORT/DATABASE") from None
        self.name = url.set(query={}).render_as_string(hide_password=True)
        url = url.set(drivername="postgresql+psycopg", query={**_CONNECTING, **url.query})
        self.engine = create_engine(url, pool_pre_ping=True, pool_timeout=None, hide_parameters=True)
        self._schema = schema
        self._down_since: float | None = -_PATIENCE  # a server that never answered is not waited for
        event.listen(self.engine, "connect", self._configure, insert=True)

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[Connection]:
        with self._connect() as connection, connection.begin():
            yield connection

    @contextmanager
    def setting_up(self) -> Iterator[Connection]:
        """Open a transaction for migrations, for one process at a time. Require pgvector 0.8 or newer."""
        with self.transaction(writing=True) as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SET_UP_LOCK})")
            query = (
                "SELECT coalesce(installed_version, default_version) FROM pg_available_extensions WHERE name = 'vector'"
            )
            version = connection.exec_driver_sql(query).scalar() or "0"
            if tuple(map(int, version.split(".")[:2])) < (0, 8):
                raise StoreError(f"the store {self.name} needs pgvector 0.8 or newer; install it on the server")
            yield connection

    def scrub(self) -> None:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(tables.metadata.tables)}")

    def fault(self, error: BaseException) -> Fault:
        from psycopg import OperationalError

        sqlstate = getattr(error, "sqlstate", "")
        if sqlstate in _FAULTS:
            return _FAULTS[sqlstate]
        if isinstance(error, OperationalError):
            return Fault.DOWN
        return Fault.OTHER

    def _connect(self) -> Connection:
        """Connect, and wait for a server that is restarting.

        The time limit is for the whole outage and not for each call, so that a long outage does not slow every request.
        """
        while True:
            try:
                connection = self.engine.connect()
            except OperationalError:
                since = self._down_since or time.monotonic()
                self._down_since = since
                if time.monotonic() - since >= _PATIENCE:
                    raise
                time.sleep(0.25)
            else:
                self._down_since = None
                return connection

    def _configure(self, connection: Any, _: object) -> None:
        # A frozen process must not keep its locks, for which all others would wait.
        connection.execute("SET idle_in_transaction_session_timeout = '120s'")
        if self._schema:
            connection.execute(f"SELECT pg_advisory_xact_lock({_SET_UP_LOCK})")
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")
            path = f"'{self._schema}, ' || current_setting('search_path')"
            connection.execute(f"SELECT set_config('search_path', {path}, false)")
        connection.commit()
