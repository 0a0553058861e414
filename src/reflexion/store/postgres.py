"""A store in PostgreSQL with pgvector.

Nothing may outlast a transaction: no setting, lock or prepared statement. Behind a pooler such as PgBouncer, the next
transaction may get another session of the server, and another client may get this one.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec

from sqlalchemy import URL, Connection, create_engine, make_url
from sqlalchemy.exc import ArgumentError, OperationalError

from reflexion.core.errors import InputError, StoreError, missing_extra
from reflexion.store import tables
from reflexion.store.faults import Fault

_SET_UP_LOCK = 0x5245464C  # any number that other programs are unlikely to use
_UNREADABLE = "the store's address cannot be read; write postgresql://USER@HOST:PORT/DATABASE"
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
            raise InputError(_UNREADABLE) from None
        _require_known_parameters(url)
        self.name = url.set(query={}).render_as_string(hide_password=True)
        url = url.set(drivername="postgresql+psycopg", query={**_CONNECTING, **url.query})
        try:
            self.engine = create_engine(
                url,
                connect_args={"prepare_threshold": None},
                isolation_level="AUTOCOMMIT",  # the driver sends no BEGIN, since `_begin` sends its own
                pool_pre_ping=True,
                pool_timeout=None,
                hide_parameters=True,
            )
        except ArgumentError:  # hosts or ports among the parameters
            raise InputError(_UNREADABLE) from None
        self._schema = schema
        self._may_lack_schema = bool(schema)
        self._down_since: float | None = -_PATIENCE  # a server that never answered is not waited for

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[Connection]:
        if self._may_lack_schema:
            self._create_schema()
        with self._begin() as connection:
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
        names = list(tables.metadata.tables)
        if self._schema:  # VACUUM runs outside a transaction, and so without the search path
            names = [f"{self._schema}.{name}" for name in names]
        with self.engine.connect() as connection:
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(names)}")

    def fault(self, error: BaseException) -> Fault:
        from psycopg import OperationalError

        sqlstate = getattr(error, "sqlstate", "")
        if sqlstate in _FAULTS:
            return _FAULTS[sqlstate]
        if isinstance(error, OperationalError):
            return Fault.DOWN
        return Fault.OTHER

    @contextmanager
    def _begin(self) -> Iterator[Connection]:
        with self._connect() as connection, connection.begin():
            connection.exec_driver_sql(_opening(self._schema))
            yield connection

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

    def _create_schema(self) -> None:
        with self._begin() as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SET_UP_LOCK})")
            connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")
        self._may_lack_schema = False


def _opening(schema: str | None) -> str:
    """Return the statements that begin a transaction and make its settings, to be sent in one round trip."""
    # A frozen process must not keep its locks, for which all others would wait.
    statements = ["BEGIN", "SET LOCAL idle_in_transaction_session_timeout = '120s'"]
    if schema:
        statements.append(f"SELECT set_config('search_path', '{schema}, ' || current_setting('search_path'), true)")
    return "; ".join(statements)


def _require_known_parameters(url: URL) -> None:
    """Refuse a query parameter that is not libpq's. The driver would take some for Python arguments of its own."""
    from psycopg.pq import Conninfo

    known = [option.keyword.decode() for option in Conninfo.get_defaults()]
    for name, value in url.query.items():
        if name not in known:
            advice = "remove it"
            for similar in get_close_matches(name, known, n=1, cutoff=0.8):
                advice = f'did you mean "{similar}"?'
            raise InputError(
                f'the store\'s address has the parameter "{name}", which PostgreSQL does not know; {advice}'
            )
        if not isinstance(value, str) and name != "host":
            raise InputError(f'the store\'s address has the parameter "{name}" more than once; keep one')
