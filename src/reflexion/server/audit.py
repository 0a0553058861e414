"""The audit log: who did what to which run, lesson or token. It holds ids, and no text."""

import secrets
import time
from dataclasses import dataclass

from sqlalchemy import Connection, select

from reflexion.server.caller import Caller
from reflexion.store import Store
from reflexion.store.tables import audit


@dataclass(frozen=True)
class Entry:
    """One change in the audit log. `user` is None for an admin. For the command line, `token_id` is None too."""

    at: float
    user: str | None
    token_id: str | None
    action: str
    subject: str


def write(connection: Connection, caller: Caller, action: str, subject: str) -> None:
    who = {"scope": caller.user or "*", "token_id": caller.token_id}
    what = {"id": secrets.token_hex(8), "at": time.time(), "action": action, "subject": subject}
    connection.execute(audit.insert(), who | what)


def latest(store: Store, limit: int, offset: int = 0) -> list[Entry]:
    with store.reading() as connection:
        rows = connection.execute(select(audit).order_by(audit.c.at.desc()).limit(limit).offset(offset))
        return [Entry(r.at, None if r.scope == "*" else r.scope, r.token_id, r.action, r.subject) for r in rows]
