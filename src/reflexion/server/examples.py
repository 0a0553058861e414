"""What a caller may see of examples and do with them. Pages and the API reach examples through this alone."""

from contextlib import suppress
from dataclasses import dataclass, replace

from reflexion.core.errors import InputError, NotFound
from reflexion.core.text import shorten
from reflexion.memory import StoredExample
from reflexion.memory.lesson import Status
from reflexion.server.caller import Caller
from reflexion.server.service import Service
from reflexion.store.scopes import SHARED


@dataclass(frozen=True)
class CallersExamples:
    """The stored examples, limited to what `caller` may see and change."""

    service: Service
    caller: Caller

    def get(self, example_id: str) -> StoredExample:
        with suppress(InputError):
            found = self.service.lessons.examples.get(example_id)
            if found.id == example_id and (found.user == SHARED or self.caller.owns(found.user)):
                return self._as_seen(found)
        raise NotFound(f'there is no example "{shorten(example_id, 40)}"')

    def page(self, user: str | None, status: Status | None, words: str, offset: int, limit: int) -> list[StoredExample]:
        """Return a page of examples, newest first. Each of `words` must be in the task or the answer."""
        user = self.caller.acting_for(user) or None
        wanted = words.casefold().split()
        part = {} if wanted else {"limit": limit, "offset": offset}
        found = self.service.lessons.examples.list(user, everyone=user is None, status=status, **part)
        if wanted:
            found = [one for one in found if all(word in f"{one.prompt} {one.answer}".casefold() for word in wanted)]
            found = found[offset : offset + limit]
        return [self._as_seen(example) for example in found]

    def approve(self, example_id: str) -> StoredExample:
        example = self.service.lessons.examples.approve(self._changeable(example_id))
        self.service.audit(self.caller, "example approved", example.id)
        return example

    def retire(self, example_id: str) -> StoredExample:
        example = self.service.lessons.examples.retire(self._changeable(example_id))
        self.service.audit(self.caller, "example retired", example.id)
        return example

    def _changeable(self, example_id: str) -> str:
        """Return `example_id` if the caller may change that example, and raise otherwise."""
        if self.get(example_id).user == SHARED:
            self.caller.require_admin("change a shared example")
        return example_id

    def _as_seen(self, example: StoredExample) -> StoredExample:
        """Hide the run that a shared example came from, unless the caller is an admin."""
        if self.caller.owns(example.user):
            return example
        return replace(example, run_id=None)
