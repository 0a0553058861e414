"""Opening a store, and transactions on it."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from reflexion.core.errors import StoreError, Unavailable
from reflexion.core.text import shorten
from reflexion.parsing.files import PathLike
from reflexion.store import migrations
from reflexion.store.cipher import Cipher, seal, tie, unseal
from reflexion.store.faults import CutOff, Fault, decoding
from reflexion.store.lookup import set_setting, setting
from reflexion.store.postgres import Postgres
from reflexion.store.sqlite import SQLite

_UNBOUND = 6  # the format whose rows were not tied to their owners
_PROOF = b"rows are bound"


class Store:
    """A SQLite file, `":memory:"` or a `postgresql://` address; by default a file in `REFLEXION_HOME`.

    Threads and processes can share it. It is migrated on opening. If `REFLEXION_KEY` is set when it is made, it is
    encrypted, and needs that key from then on.
    """

    is_default = False

    def __init__(self, location: PathLike | None = None) -> None:
        self.is_default = not location
        self._open(Postgres(str(location)) if "://" in str(location) else SQLite(location))

    def _open(self, backend: Postgres | SQLite) -> None:
        self._backend = backend
        self.name = self._backend.name
        self.is_postgres = isinstance(self._backend, Postgres)
        passphrase = os.environ.get("REFLEXION_KEY", "").strip()
        with self.reading() as connection:
            outdated = migrations.version(connection, self.name) < migrations.latest()
        if outdated:
            with self._explained(), self._backend.setting_up() as connection:
                self._upgrade(connection, passphrase)
        with self.reading() as connection:
            self.cipher = self._unlock(connection, passphrase, _PROOF)

    def _upgrade(self, connection: Connection, passphrase: str) -> None:
        """Create or migrate the tables, and record the proof by which the key is verified.

        The proof changes once rows are bound to their owners. So no one can pass the store off as format 6 to have a
        moved row bound again.
        """
        found = migrations.version(connection, self.name)
        cipher = None
        if found:
            cipher = self._unlock(connection, passphrase, b"" if found == _UNBOUND else _PROOF)
        migrations.upgrade(connection, found, cipher)
        if cipher:
            salt = str(setting(connection, "key")).split()[0]
            set_setting(connection, "key", f"{salt} {cipher.digest(_PROOF)}")
        elif passphrase:
            new_salt = os.urandom(16)
            set_setting(connection, "key", f"{new_salt.hex()} {Cipher(passphrase, new_salt).digest(_PROOF)}")

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explained(), self._backend.transaction(writing=False) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._explained(), self._backend.transaction(writing=True) as connection:
            yield connection

    def seal(self, text: str, *owner: str | None) -> str:
        """Return `text` in its stored form. In an encrypted store, it can be unsealed only for the same `owner`."""
        return seal(self.cipher, text, *owner)

    def unseal(self, stored: str, *owner: str | None) -> str:
        if not self.cipher:
            return stored
        with decoding("an encrypted record"):
            return unseal(self.cipher, stored, *owner)

    def signature(self, *fields: object) -> str:
        """Sign `fields` with the store's key. Return "" if the store is not encrypted."""
        if not self.cipher:
            return ""
        return self.cipher.digest(tie(*fields))

    def digest(self, text: str) -> str:
        """Return a short hash of `text`. In an encrypted store, the hash is keyed."""
        if self.cipher:
            return self.cipher.digest(text.encode())[:32]
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def project_key(self, project: str) -> str:
        """Return the digest under which a project is stored, so that its folder's name is hidden without the key."""
        return project and self.digest(project)

    def scrub(self) -> None:
        """Rewrite the files, so that what was deleted is gone from them."""
        with self._explained():
            self._backend.scrub()

    def close(self) -> None:
        self._backend.engine.dispose()

    def _unlock(self, connection: Connection, passphrase: str, proven: bytes) -> Cipher | None:
        """Verify `passphrase` against the stored proof and return the cipher, or None if the store has no key."""
        lock = setting(connection, "key")
        if not lock:
            if passphrase:
                raise StoreError(
                    f"REFLEXION_KEY is set, but the store {self.name} was made without a key; unset it, or export the"
                    " lessons and import them into a new store"
                )
            return None
        if not passphrase:
            raise StoreError(f"the store {self.name} is encrypted; set REFLEXION_KEY to its key")
        with decoding(f"the record of the key of the store {self.name}"):
            digits, proof = lock.split()
            salt = bytes.fromhex(digits)
        cipher = Cipher(passphrase, salt)
        if cipher.digest(proven) != proof:
            raise StoreError(f"REFLEXION_KEY is the wrong key for the store {self.name}; set the one it was made with")
        return cipher

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn a database or OS error in the block into a `StoreError` that says what to do."""
        try:
            yield
        except (DBAPIError, sqlite3.Error, OSError) as error:
            origin = getattr(error, "orig", None) or error
            # Python quotes a value that it cannot decode, and that may be a checkpoint's verbatim text.
            cause = shorten(str(getattr(origin, "strerror", origin)).partition(" with text '")[0], 200)
            problem = f"the store {self.name} cannot be used: {cause}"
            if getattr(error, "connection_invalidated", False):
                raise CutOff(problem, Fault.DOWN.value) from error
            fault = self._backend.fault(origin)
            if fault.may_pass:
                raise Unavailable(problem, fault.value) from error
            raise StoreError(f"{problem}; {fault.value}") from error


class SchemaStore(Store):
    """A separate store within a PostgreSQL database, with its tables in `schema`."""

    def __init__(self, address: str, schema: str) -> None:
        self._open(Postgres(address, schema))
