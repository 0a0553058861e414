"""Scopes, which say which user a lesson, a run or a token belongs to."""

from reflexion.core.errors import InputError

SHARED = "*"


def scope_of(user: str | None) -> str:
    """Return the scope of `user`. A missing or blank user has the scope "", which is separate from all others."""
    scope = "" if user is None else str(user).strip()
    if not scope.isprintable():
        raise InputError(f"{user!r} cannot be a user's name; it has a control character")
    return scope
