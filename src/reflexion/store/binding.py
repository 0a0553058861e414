"""Binding encrypted rows to their owners, so that no one without the key can move a row to another user.

Rows of format 6 are not bound, and are bound during migration. Like a migration, `bind_all` must never change.
"""

import base64
from contextlib import suppress

from sqlalchemy import Connection, text

from reflexion.core.errors import StoreError
from reflexion.store.cipher import Cipher, tie
from reflexion.store.rewriting import each_row

# For each table: its key, its encrypted columns, and the columns that name the owner.
_BOUND = (
    ("reflexion_runs", ("id",), ("task",), ("id", "user")),
    ("reflexion_events", ("run_id", "position"), ("data",), ("run_id",)),
    ("reflexion_lessons", ("id",), ("data",), ("id", "scope")),
    ("reflexion_changes", ("lesson_id", "position"), ("data",), ("lesson_id",)),
    ("reflexion_checkpoints", ("run_id",), ("data", "notes"), ("run_id",)),
)
TOKEN_FIELDS = ("id", "digest", "kind", "scope", "parent_id", "expires_at")


def bind_all(connection: Connection, cipher: Cipher) -> None:
    """Encrypt each row again, bound to its owner, and sign the tokens that are not revoked."""
    for table, key, sealed, owner in _BOUND:
        for row, update in each_row(connection, table, key):
            names = [getattr(row, name) for name in owner]
            for column in sealed:
                with suppress(StoreError, ValueError):  # an empty or damaged row is left as it is
                    clear = cipher.decrypt(base64.b64decode(getattr(row, column)))
                    update(column, base64.b64encode(cipher.encrypt(clear, tie(*names))).decode())
    live = text(f"SELECT {', '.join(TOKEN_FIELDS)} FROM reflexion_tokens WHERE revoked_at IS NULL")
    for row in connection.execute(live).all():
        sign = text("UPDATE reflexion_tokens SET signature = :signature WHERE id = :id")
        connection.execute(sign, {"id": row.id, "signature": cipher.digest(tie(*row))})
