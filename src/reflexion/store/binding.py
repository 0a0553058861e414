"""Tying encrypted rows to their owners, so that no one without the key can move one to another user.

Format 6 had no such ties, and gets them as it is migrated. Like a migration, `bind_all` never changes.
"""

import base64
from contextlib import suppress

from sqlalchemy import Connection, text

from reflexion.core.errors import StoreError
from reflexion.store.cipher import Cipher, tie

# For each table: its key, its encrypted columns, and the columns that name the owner.
_BOUND = (
    ("reflexion_runs", ("id",), ("task",), ("id", '"user"')),
    ("reflexion_events", ("run_id", "position"), ("data",), ("run_id",)),
    ("reflexion_lessons", ("id",), ("data",), ("id", "scope")),
    ("reflexion_changes", ("lesson_id", "position"), ("data",), ("lesson_id",)),
    ("reflexion_checkpoints", ("run_id",), ("data", "notes"), ("run_id",)),
)
TOKEN_FIELDS = ("id", "digest", "kind", "scope", "parent_id", "expires_at")


def bind_all(connection: Connection, cipher: Cipher) -> None:
    for table, key, sealed, owner in _BOUND:
        this_row = " AND ".join(f"{name} = :{name}" for name in key)
        for place in connection.execute(text(f"SELECT {', '.join(key)} FROM {table}")).mappings().all():
            for column in sealed:
                query = text(f"SELECT {column}, {', '.join(owner)} FROM {table} WHERE {this_row}")
                stored, *names = connection.execute(query, dict(place)).one()
                with suppress(StoreError, ValueError):  # a row that is empty or damaged stays so
                    bound = cipher.encrypt(cipher.decrypt(base64.b64decode(stored)), tie(*names))
                    update = text(f"UPDATE {table} SET {column} = :bound WHERE {this_row}")
                    connection.execute(update, {**place, "bound": base64.b64encode(bound).decode()})
    live = text(f"SELECT {', '.join(TOKEN_FIELDS)} FROM reflexion_tokens WHERE revoked_at IS NULL")
    for row in connection.execute(live).all():
        update = text("UPDATE reflexion_tokens SET signature = :signature WHERE id = :id")
        connection.execute(update, {"id": row.id, "signature": cipher.digest(tie(*row))})
