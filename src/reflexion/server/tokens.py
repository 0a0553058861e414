"""Tokens, one-time sign-in links and sessions.

Only a secret's digest is stored. A secret has 256 random bits, so a slow hash would add nothing.
"""

import hashlib
import math
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, Select, select

from reflexion.core.clock import DAY
from reflexion.core.errors import InputError
from reflexion.core.text import encodable
from reflexion.server import audit
from reflexion.server.caller import COMMAND_LINE, Caller
from reflexion.store import Store
from reflexion.store.binding import TOKEN_FIELDS
from reflexion.store.lookup import find_id
from reflexion.store.scopes import SHARED, scope_of
from reflexion.store.tables import tokens

Kind = Literal["token", "link", "session"]
SESSION_DAYS = 30
_LINK_DAYS = 1
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Token:
    id: str
    user: str | None
    admin: bool
    label: str
    created_at: float
    expires_at: float | None
    revoked_at: float | None

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if (self.expires_at or math.inf) < time.time():
            return "expired"
        return "live"


def create(
    store: Store, user: str | None, label: str = "", days: float | None = None, by: Caller = COMMAND_LINE
) -> str:
    """Create a token for `user`, or an admin's token for None, and return its secret."""
    if user is not None and scope_of(user) in ("", SHARED):
        raise InputError(f'"{user}" cannot be a user; give a name, or make an admin\'s token')
    if not label.isprintable() or max(len(label), len(user or "")) > _LONGEST_NAME:
        raise InputError(f"a name or a label is one line of at most {_LONGEST_NAME} characters")
    if days is not None and not 0 < days < 1e6:
        raise InputError(f"a token's days must be above 0, not {days!r}")
    with store.writing() as connection:
        token_id, secret = _add(store, connection, "token", SHARED if user is None else scope_of(user), label, days)
        audit.write(connection, by, "token created", token_id)
    return secret


def owners_link(store: Store) -> str | None:
    """Return a one-time code that signs the owner in, or None if an admin has a live token or session.

    Earlier codes are revoked.
    """
    with store.writing() as connection:
        connection.execute(tokens.update().filter_by(kind="link", revoked_at=None), {"revoked_at": time.time()})
        if connection.execute(select(tokens.c.id).filter_by(scope=SHARED).where(_live()).limit(1)).first():
            return None
        return _add(store, connection, "link", SHARED, "", _LINK_DAYS)[1]


def identify(store: Store, secret: str, kind: Kind) -> Caller | None:
    """Return the caller that `secret` belongs to, or None if it is not a live secret of this `kind`."""
    with store.reading() as connection:
        row = connection.execute(_select_by_secret(secret, kind)).first()
    if row and _is_signed(store, row):
        return Caller(row.parent_id or row.id, _user(row.scope), by_link=kind == "session" and not row.parent_id)
    return None


class KnownTokens:
    """The live tokens as the store last had them. They admit chat requests while the store is down."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._rows: dict[str, Row[Any]] = {}
        self.refresh()

    def refresh(self) -> None:
        with self._store.reading() as connection:
            rows = connection.execute(select(tokens).filter_by(kind="token").where(_live())).all()
        self._rows = {row.digest: row for row in rows if _is_signed(self._store, row)}

    def look_up(self, secret: str) -> Caller | None:
        """Identify the caller by the store, and remember what it says."""
        with self._store.reading() as connection:
            row = connection.execute(_select_by_secret(secret, "token")).first()
        if row and _is_signed(self._store, row):
            self._rows[row.digest] = row
        else:
            self._rows.pop(_digest(secret), None)
        return self.recall(secret)

    def recall(self, secret: str) -> Caller | None:
        """Identify the caller without the store."""
        row = self._rows.get(_digest(secret))
        if row and (row.expires_at or math.inf) > time.time():
            return Caller(row.id, _user(row.scope))
        return None


def sign_in(store: Store, secret: str, kind: Kind) -> str | None:
    """Start a session with the secret of a token or a link. Return the session's secret, or None if refused."""
    with store.writing() as connection:
        row = connection.execute(_select_by_secret(secret, kind).with_for_update()).first()
        if not row or not _is_signed(store, row):
            return None
        connection.execute(tokens.delete().where(tokens.c.kind != "token", ~_live()))
        if kind == "link":  # the session stands alone, and is listed and revoked as a token is
            connection.execute(tokens.delete().filter_by(id=row.id))
            token_id, secret = _add(store, connection, "session", row.scope, "the owner's browser", SESSION_DAYS)
        else:
            days = min(SESSION_DAYS, ((row.expires_at or math.inf) - time.time()) / DAY)
            token_id = row.id
            secret = _add(store, connection, "session", row.scope, "", days, row.id)[1]
        audit.write(connection, Caller(token_id, _user(row.scope)), "signed in", token_id)
    return secret


def sign_out(store: Store, secret: str) -> None:
    with store.writing() as connection:
        connection.execute(tokens.delete().filter_by(digest=_digest(secret), kind="session"))


def listing(store: Store) -> list[Token]:
    """Return the tokens, and the sessions that a link started, newest first."""
    query = select(tokens).filter_by(parent_id=None).where(tokens.c.kind != "link")
    with store.reading() as connection:
        return [
            Token(
                row.id, _user(row.scope), row.scope == SHARED, row.label, row.created_at, row.expires_at, row.revoked_at
            )
            for row in connection.execute(query.order_by(tokens.c.created_at.desc()))
        ]


def revoke(store: Store, id_or_secret: str, by: Caller = COMMAND_LINE) -> str:
    """Revoke a token and the sessions that were started with it, and return its id."""
    with store.writing() as connection:
        known: str | None = connection.scalar(select(tokens.c.id).filter_by(digest=_digest(id_or_secret)))
        token_id = known or find_id(connection, tokens, id_or_secret[:12], "token")
        token_and_sessions = (tokens.c.id == token_id) | (tokens.c.parent_id == token_id)
        ended = {"revoked_at": time.time(), "signature": ""}
        connection.execute(tokens.update().where(token_and_sessions).filter_by(revoked_at=None), ended)
        audit.write(connection, by, "token revoked", token_id)
    return token_id


def _add(
    store: Store,
    connection: Connection,
    kind: Kind,
    scope: str,
    label: str,
    days: float | None,
    parent_id: str | None = None,
) -> tuple[str, str]:
    """Store a new token, link or session, and return its id and its secret."""
    token_id = secrets.token_hex(6)
    secret = f"rfx_{secrets.token_hex(32)}"
    row = {"id": token_id, "digest": _digest(secret), "kind": kind, "scope": scope, "label": label}
    times = {"created_at": time.time(), "expires_at": days and time.time() + days * DAY}
    fields = row | times | {"parent_id": parent_id}
    connection.execute(tokens.insert(), fields | {"signature": _signature(store, fields)})
    return token_id, secret


def _signature(store: Store, fields: Mapping[str, Any]) -> str:
    return store.signature(*(fields[name] for name in TOKEN_FIELDS))


def _is_signed(store: Store, row: Row[Any]) -> bool:
    return secrets.compare_digest(encodable(row.signature).encode(), _signature(store, row._asdict()).encode())


def _user(scope: str) -> str | None:
    if scope == SHARED:
        return None
    return scope


def _select_by_secret(secret: str, kind: Kind) -> Select[Any]:
    return select(tokens).filter_by(digest=_digest(secret), kind=kind).where(_live())


def _live() -> ColumnElement[bool]:
    return tokens.c.revoked_at.is_(None) & (tokens.c.expires_at.is_(None) | (tokens.c.expires_at > time.time()))


def _digest(secret: str) -> str:
    return hashlib.sha256(encodable(secret.strip()).encode()).hexdigest()
