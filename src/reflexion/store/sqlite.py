"""A store in a SQLite file, or in memory."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, StaticPool, create_engine

from reflexion.core import folders
from reflexion.core.files import PathLike

_FILE = "reflexion.db"
_PATIENCE = 30  # seconds to wait for another process


class SQLite:
    """One connection, which this process's threads take in turn."""

    def __init__(self, location: PathLike | None) -> None:
        path = Path(location or folders.home() / _FILE).expanduser()
        self.name = str(path / _FILE if path.is_dir() else path)
        self.engine = create_engine("sqlite://", creator=self._connect, poolclass=StaticPool)
        self._lock = threading.RLock()

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[Connection]:
        with self._lock, self.engine.begin() as connection:
            # A transaction that reads first cannot wait for the write lock later, so that is taken at once.
            connection.connection.cursor().execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield connection

    @contextmanager
    def setting_up(self) -> Iterator[Connection]:
        self._persist("PRAGMA journal_mode = WAL")
        with self.transaction(writing=True) as connection:
            yield connection

    def scrub(self) -> None:
        self._persist("VACUUM")
        self._persist("PRAGMA wal_checkpoint(TRUNCATE)")

    def _persist(self, statement: str) -> None:
        """Run a statement that gives up at a lock, where others would wait."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with self._lock, self.engine.connect() as connection:
                try:
                    row = connection.connection.cursor().execute(statement).fetchone()
                    if not row or row[0] != 1:  # 1 is a checkpoint's word for busy
                        return
                except sqlite3.OperationalError as error:
                    if "locked" not in str(error):
                        raise
            time.sleep(0.02)
        raise sqlite3.OperationalError("another process keeps it locked")

    def _connect(self) -> sqlite3.Connection:
        if self.name != ":memory:":
            folders.make_private(Path(self.name))
        connection = sqlite3.connect(self.name, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = NORMAL")  # survives a killed process, without waiting for the disk
        connection.execute("PRAGMA secure_delete = ON")
        return connection
