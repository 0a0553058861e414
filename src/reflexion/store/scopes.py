"""Whose a lesson, a run or a token is."""

from reflexion.core.errors import InputError

SHARED = "*"


def scope_of(user: str | None) -> str:
    """No user, or a blank one, is a scope of its own."""
    scope = "" if user is None else str(user).strip()
    if not scope.isprintable():
        raise InputError(f"{user!r} cannot be a user's name; it has a control character")
    return scope
