"""A mapping that lives on disk, so that memory does not grow with the number of tasks."""

import json
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from reflexion.core.errors import StoreError


class DiskDict:
    """JSON values by key, in the order in which they were put. They are in a temporary file that deletes itself."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._lock = threading.Lock()
        weakref.finalize(self, self._database.close)
        self._execute("PRAGMA journal_mode = OFF")
        self._execute("CREATE TABLE entries (key TEXT UNIQUE, value TEXT)")

    def get(self, key: str) -> Any:
        rows = self._execute("SELECT value FROM entries WHERE key = ?", ascii(key))
        if rows:
            return json.loads(rows[0][0])
        return None

    def put(self, key: str, value: Any) -> None:
        self._execute("REPLACE INTO entries VALUES (?, ?)", ascii(key), json.dumps(value))

    def __len__(self) -> int:
        return int(self._execute("SELECT count(*) FROM entries")[0][0])

    def values(self) -> Iterator[Any]:
        """Yield the values. They are read one at a time, since each may be as large as a task."""
        last = 0
        while rows := self._execute("SELECT rowid, value FROM entries WHERE rowid > ? LIMIT 1", last):
            last, value = rows[0]
            yield json.loads(value)

    def _execute(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.OperationalError as error:
            raise StoreError(f"a temporary file cannot be written ({error}); make room, or set TMPDIR") from None
