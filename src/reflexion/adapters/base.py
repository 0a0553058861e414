"""Builds an outside agent's prompt, records what the agent does, and stops it at the budget."""

import contextvars
import json
import threading
import time
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NoReturn, Self

from reflexion.adapters.pricing import AgentModel, Tokens
from reflexion.core import ambient
from reflexion.core.budget import Usage
from reflexion.core.errors import AttemptFailed, Halt, ReflexionError
from reflexion.core.events import Call
from reflexion.core.text import as_text, clip, plural
from reflexion.core.values import OBSERVATION, Brief, Step, action_step
from reflexion.parsing.replies import without_thinking
from reflexion.parsing.replies.data import is_json


@dataclass(frozen=True)
class Adapter:
    """The base of all adapters. `instructions` go ahead of the brief, and the agent keeps its own."""

    _: KW_ONLY
    instructions: str = ""

    def _prompt(self, brief: Brief) -> str:
        return f"{self.instructions}\n\n{brief}".strip()


class Stopped(BaseException):
    """Ends an agent's own loop. It is no `Exception`, because the libraries log, retry or swallow those."""


class Trace:
    """Records one attempt of an outside agent, from any thread. Run the agent within its `with` block.

    To end the attempt, its methods raise `Stopped`, and the block then raises the real reason. An agent that goes on
    in a thread after the block, as when the run was cancelled, is stopped at its next model call or tool.
    `price` is US dollars per million input and output tokens, and `turns` limits the model calls.
    """

    def __init__(self, prompt: str, price: tuple[float, float] | None, turns: int | None = None) -> None:
        self._unrecorded = prompt
        self._price = price
        self._turns = turns
        self._asked = 0
        self._asked_at = time.monotonic()
        self._reason: Exception | None = None
        self._is_over = False
        self._lock = threading.Lock()
        self._context = contextvars.copy_context()  # a library's own threads know nothing of the run

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._is_over = True
        was_cancelled = not isinstance(error, Stopped | Exception | BaseExceptionGroup | None)
        if self._reason and not was_cancelled:
            raise self._reason from None

    def stop(self, reason: Exception) -> NoReturn:
        """End the attempt, which then raises `reason`."""
        self._reason = self._reason or reason
        raise Stopped(str(reason))

    def out_of_turns(self, limit: str) -> NoReturn:
        """Fail the attempt, because the agent has reached `limit`."""
        self.stop(AttemptFailed(f"The agent ran out of turns. The limit is {limit}."))

    def require_running(self) -> None:
        """Stop the agent if the attempt has ended."""
        if self._is_over or self._reason:
            raise Stopped("the attempt has ended")

    def require_budget(self) -> None:
        """Stop the agent if the budget allows no further model call."""
        self.require_running()
        self._in_the_run(ambient.check_budget)

    def asking(self) -> None:
        """Note that a model call is about to start, or stop the agent if it may not."""
        self.require_budget()
        with self._lock:
            if self._asked == self._turns:
                self.out_of_turns(plural(self._asked, "model call"))
            self._asked += 1
        self._asked_at = time.monotonic()

    def answered(
        self, model: AgentModel, reply: str, tokens: Tokens, *, cost: float | None = None, calls: int = 1
    ) -> None:
        """Book a model call. Give `cost` if the agent's library knows it."""
        if self._price or cost is None:
            cost = model.cost(tokens, self._price)
        usage = Usage(tokens.input_tokens, tokens.output_tokens, tokens.cache_read_tokens, cost, calls)
        call = Call(model.name, "", self._unrecorded, without_thinking(reply), time.monotonic() - self._asked_at)
        self._unrecorded = ""
        self._in_the_run(ambient.book, usage, call)
        if not usage.tokens:
            self.warn(f"{model.name} reports no usage, so its tokens are not counted")
        if cost is None:
            self._in_the_run(ambient.refuse_money_cap, f"{model.name} has none listed; give the adapter price=")

    def action(self, tool: str, arguments: Any, kind: str = "action") -> None:
        """Record that a tool is about to run, or stop the agent if the attempt has ended."""
        self.require_running()
        if isinstance(arguments, str) and is_json(arguments):
            arguments = json.loads(arguments)
        self._in_the_run(ambient.record, action_step(tool, arguments, kind))

    def observation(self, tool: str, result: Any, *, failed: bool = False) -> None:
        """Record what a tool returned."""
        if self._is_over:
            return
        text = clip(as_text(result), OBSERVATION)
        if failed and not text.startswith("Error"):
            text = f"Error: {text}"
        self._in_the_run(ambient.record, Step("observation", text, tool))

    def tool_raised(self, tool: str, error: BaseException) -> None:
        """Record a tool's exception. One of ours, such as a `Halt`, ends the attempt."""
        if isinstance(error, Halt | AttemptFailed | ReflexionError):
            self.stop(error)
        if isinstance(error, Exception):
            self.observation(tool, str(error), failed=True)

    def warn(self, message: str) -> None:
        self._in_the_run(ambient.warn, message)

    def _in_the_run(self, function: Callable[..., None], *arguments: Any) -> None:
        try:
            self._context.copy().run(function, *arguments)
        except Exception as error:
            self.stop(error)
