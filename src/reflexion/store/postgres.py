"""A store in PostgreSQL with pgvector."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from sqlalchemy import Connection, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from reflexion.core.errors import InputError, StoreError, missing_extra
from reflexion.store import tables

_SET_UP_LOCK = 0x5245464C  # any number that other programs are unlikely to use


class Postgres:
    def __init__(self, address: str) -> None:
        if not address.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
            raise InputError(f"a store is a file or a postgresql:// address, not a {address.partition(':')[0]}:// one")
        if not find_spec("psycopg"):
            raise missing_extra("a PostgreSQL store", "postgres")
        try:
            url = make_url(address)
        except (ArgumentError, ValueError):
            raise InputError("the store's address cannot be read; write postgresql://USER@HOST:PORT/DATABASE") from None
        self.name = url.set(query={}).render_as_string(hide_password=True)
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
        self.engine = create_engine(url, pool_pre_ping=True, hide_parameters=True)

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            yield connection

    @contextmanager
    def setting_up(self) -> Iterator[Connection]:
        with self.engine.begin() as connection:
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
