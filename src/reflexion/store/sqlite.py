"""A store in a SQLite file, or in memory."""

import errno
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, StaticPool, create_engine
from sqlalchemy.exc import OperationalError

from reflexion import folders
from reflexion.core.errors import StoreError
from reflexion.parsing.files import PathLike
from reflexion.store.faults import Fault

_FILE = "reflexion.db"
_PATIENCE = 30  # seconds to wait for another process
_FAULTS = {
    sqlite3.SQLITE_BUSY: Fault.LOCKED,
    sqlite3.SQLITE_LOCKED: Fault.LOCKED,
    sqlite3.SQLITE_FULL: Fault.FULL,
    sqlite3.SQLITE_IOERR: Fault.DISK,
    sqlite3.SQLITE_READONLY: Fault.READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: Fault.READ_ONLY,
    sqlite3.SQLITE_CORRUPT: Fault.DAMAGED,
    sqlite3.SQLITE_NOTADB: Fault.FOREIGN,
}
_OS_FAULTS: dict[int | None, Fault] = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), Fault.FULL),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), Fault.READ_ONLY),
}


class SQLite:
    """The SQLite back end. It has one connection, which this process's threads use in turn."""

    def __init__(self, location: PathLike | None) -> None:
        if sqlite3.sqlite_version_info < (3, 35):  # for RETURNING
            raise StoreError(f"this Python has SQLite {sqlite3.sqlite_version}; use one that has 3.35 or newer")
        path = Path(location or folders.home() / _FILE).expanduser()
        self.name = str(path / _FILE if path.is_dir() else path)
        self.engine = create_engine("sqlite://", creator=self._connect, poolclass=StaticPool)
        self._immutable_engine = create_engine("sqlite://", creator=self._connect_immutable, poolclass=NullPool)
        self._lock = threading.RLock()
        self._wal_enabled = False

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[Connection]:
        if writing and not self._wal_enabled:  # neither a new file nor a restored copy is in WAL mode
            self._execute_when_unlocked("PRAGMA journal_mode = WAL")
            self._wal_enabled = True
        with self._lock, self._connection(writing) as connection, connection.begin():
            # A transaction that reads first cannot wait for the write lock later, so that is taken at once.
            connection.connection.cursor().execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield connection

    def setting_up(self) -> AbstractContextManager[Connection]:
        return self.transaction(writing=True)

    def scrub(self) -> None:
        self._execute_when_unlocked("VACUUM")
        self._execute_when_unlocked("PRAGMA wal_checkpoint(TRUNCATE)")

    def fault(self, error: BaseException) -> Fault:
        if isinstance(error, OSError):
            return _OS_FAULTS.get(error.errno, Fault.OTHER)
        if "decode to UTF-8" in str(error):  # raised by Python, so it has no SQLite error code
            return Fault.DAMAGED
        return _FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, Fault.OTHER)

    def _connection(self, writing: bool) -> Connection:
        """Return a connection, and fall back to an immutable one for reading a store that cannot be opened normally.

        Even a reader creates files beside the store, which a read-only folder prevents. The fallback is taken only if
        the write-ahead log is empty.
        """
        try:
            return self.engine.connect()
        except OperationalError as error:
            log = Path(f"{Path(self.name).resolve()}-wal")
            if writing or self.fault(error.orig or error) is Fault.LOCKED or (log.exists() and log.stat().st_size):
                raise
            return self._immutable_engine.connect()

    def _execute_when_unlocked(self, statement: str) -> None:
        """Run a statement, and retry it while the store is locked. It is for those that ignore the busy timeout."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with self._lock, self.engine.connect() as connection:
                try:
                    row = connection.connection.cursor().execute(statement).fetchone()
                    if not row or row[0] != 1:  # wal_checkpoint returns 1 if the store is busy
                        return
                except sqlite3.OperationalError as error:
                    if self.fault(error) is not Fault.LOCKED:
                        raise
            time.sleep(0.02)
        locked = sqlite3.OperationalError("database is locked")
        locked.sqlite_errorcode = sqlite3.SQLITE_BUSY
        raise locked

    def _connect(self) -> sqlite3.Connection:
        if self.name != ":memory:":
            folders.make_private(Path(self.name))
        connection = sqlite3.connect(self.name, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = NORMAL")  # survives a killed process, without waiting for the disk
        connection.execute("PRAGMA secure_delete = ON")
        return connection

    def _connect_immutable(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{Path(self.name).absolute().as_uri()}?immutable=1", uri=True, isolation_level=None)
