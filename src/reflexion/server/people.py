"""The people behind users' names and tokens' ids, for the pages."""

from sqlalchemy import select

from reflexion.server import tokens
from reflexion.server.caller import Caller
from reflexion.store import Store, tables
from reflexion.store.scopes import SHARED


def is_known(store: Store, user: str | None) -> bool:
    """Whether a run or a token has this user. No user and all users count as known."""
    if user in (None, SHARED):
        return True
    queries = (select(tables.runs.c.id).filter_by(user=user), select(tables.tokens.c.id).filter_by(scope=user))
    with store.reading() as connection:
        return any(connection.scalar(query.limit(1)) for query in queries)


def names_of_admins(store: Store, caller: Caller) -> dict[str, str]:
    """Return a readable name for each admin as a history records them. Only an admin may see the tokens' labels."""
    labelled = [token for token in tokens.listing(store) if token.admin and token.label] if caller.admin else []
    return {Caller(token.id, None).name: f"admin ({token.label})" for token in labelled}
