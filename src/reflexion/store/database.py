"""Opening a store, and transactions on it."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from platformdirs import user_data_path
from sqlalchemy import Connection, StaticPool, create_engine
from sqlalchemy.exc import DBAPIError

from reflexion.core.errors import InputError, StoreError
from reflexion.core.files import PathLike
from reflexion.core.text import shorten
from reflexion.store import migrations

_FILE = "reflexion.db"
_PATIENCE = 30  # seconds to wait for another process's write


def default_location() -> Path:
    return Path(os.environ.get("REFLEXION_HOME") or user_data_path("reflexion")).expanduser() / _FILE


class Store:
    """A SQLite file, private to its owner, which several threads and processes can share. It is migrated on opening."""

    def __init__(self, location: PathLike | None = None) -> None:
        if "://" in str(location):
            raise InputError(
                f"the store must be the path of a SQLite file, not a {str(location).partition(':')[0]} address"
            )
        path = Path(location or default_location()).expanduser()
        self.path = path / _FILE if path.is_dir() else path
        self.name = str(self.path)
        self._lock = threading.RLock()
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=StaticPool)
        with self.reading() as connection:
            outdated = migrations.version(connection, self.name) < len(migrations.STEPS)
        if outdated:
            self._use_write_ahead_log()
            with self.writing() as connection:
                migrations.upgrade(connection, self.name)

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        # A transaction that reads first cannot wait for the write lock later, so it is taken at once.
        return self._transaction("BEGIN IMMEDIATE")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, opening: str) -> Iterator[Connection]:
        try:
            with self._lock, self._engine.begin() as connection:
                connection.exec_driver_sql(opening)
                yield connection
        except (DBAPIError, OSError) as error:
            cause = shorten(str(getattr(error, "orig", None) or getattr(error, "strerror", error)), 200)
            raise StoreError(
                f"the store {self.name} cannot be used: {cause}; mend that, or name another store"
            ) from error

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        connection = sqlite3.connect(self.path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
        connection.execute(
            "PRAGMA synchronous = NORMAL"
        )  # a commit survives a killed process without waiting for the disk
        return connection

    def _use_write_ahead_log(self) -> None:
        # SQLite does not wait for the lock that this takes, so processes that create one file together try again.
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                with self._transaction("PRAGMA journal_mode = WAL"):
                    return
            except StoreError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
