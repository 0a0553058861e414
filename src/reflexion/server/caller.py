"""The identity behind a request, and its rights."""

from dataclasses import dataclass, field


class Forbidden(Exception):
    """The caller is signed in, but lacks the right to do this."""


@dataclass(frozen=True)
class Caller:
    """The sender of a request.

    `user` is None for an admin. `token_id` is the token that they sent or signed in with. The owner who
    came `by_link` has no token with which to sign in again.
    """

    token_id: str | None
    user: str | None
    by_link: bool = field(default=False, compare=False)

    @property
    def admin(self) -> bool:
        return self.user is None

    @property
    def name(self) -> str:
        return self.user or f"admin {self.token_id}"

    def require_admin(self, to: str) -> None:
        """Raise `Forbidden` unless this is an admin. `to` completes the message "only an admin may ..."."""
        if not self.admin:
            raise Forbidden(f"only an admin may {to}")

    def acting_for(self, user: str | None) -> str | None:
        """Return the user that a request applies to. Only an admin may name a user other than themselves."""
        if self.admin:
            return user
        if user not in (None, "", self.user):
            self.require_admin("write shared lessons" if user == "*" else "act for another user")
        return self.user

    def owns(self, user: str | None) -> bool:
        """Return whether this caller has full access to the data of `user`."""
        return self.admin or user == self.user


COMMAND_LINE = Caller(None, None)
