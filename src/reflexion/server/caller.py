"""Who is asking."""

from dataclasses import dataclass


class Forbidden(Exception):
    """The caller is known, and may not do that."""


@dataclass(frozen=True)
class Caller:
    """`user` is None for an admin. `token_id` is the token that they used, or signed in with."""

    token_id: str | None
    user: str | None

    @property
    def admin(self) -> bool:
        return self.user is None

    @property
    def name(self) -> str:
        return self.user or f"admin {self.token_id}"

    def require_admin(self, to: str) -> None:
        if not self.admin:
            raise Forbidden(f"only an admin may {to}")

    def acting_for(self, user: str | None) -> str | None:
        """The user that a request is about. Only an admin can name another."""
        if self.admin:
            return user
        if user not in (None, "", self.user):
            self.require_admin("write shared lessons" if user == "*" else "act for another user")
        return self.user

    def owns(self, user: str | None) -> bool:
        return self.admin or user == self.user


COMMAND_LINE = Caller(None, None)
