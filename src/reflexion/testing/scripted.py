"""A fake model with scripted replies, for tests."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

from reflexion.core import ambient
from reflexion.core.budget import Usage
from reflexion.core.errors import ModelError
from reflexion.core.values import Task
from reflexion.models import Reply, Request
from reflexion.models.prices import cost_of

_Line = str | Reply | Exception


class ScriptedModel:
    """A model that returns `replies` in turn, or calls a function on each request for the reply.

    A reply that is an exception is raised. The model keeps the `requests` that it was sent, and counts a token for
    every four characters. `price` is US dollars per million input and output tokens; without one, the model is
    unpriced. `takes` lists the features that it supports. Add "tools" to script native calls, as `Reply(..., calls=)`.
    """

    name = "scripted"

    def __init__(
        self,
        replies: str | Iterable[_Line] | Callable[[Request], _Line],
        *,
        price: tuple[float, float] | None = None,
        takes: Iterable[str] = ("images",),
    ) -> None:
        self.takes = set(takes)
        self.requests: list[Request] = []
        if isinstance(replies, str):
            replies = [replies]
        self._script = replies if callable(replies) else iter(replies)
        self._price = price
        self._lock = threading.Lock()

    @property
    def prompts(self) -> list[str]:
        """The text of each request, with its system message first."""
        return [request.text for request in self.requests]

    async def prepare(self, task: Task) -> None:
        if self._price is None:
            ambient.refuse_money_cap("the scripted model has none; give it price=")

    async def complete(self, request: Request) -> Reply:
        with self._lock:
            self.requests.append(request)
            if callable(self._script):
                line = self._script(request)
            else:
                exhausted = ModelError(f"the script has no reply for request {len(self.requests)}")
                line = next(self._script, exhausted)
        if isinstance(line, Exception):
            raise line
        if isinstance(line, Reply):
            return line
        usage = Usage(len(request.text) // 4 + 1, len(line) // 4 + 1)
        return Reply(line, replace(usage, cost=self.cost(usage)))

    def cost(self, usage: Usage) -> float | None:
        if not self._price:
            return None
        return cost_of(usage, self.name, self._price)
