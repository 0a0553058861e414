"""What the adapters share: the prompt that an agent gets, and putting what it does on the record."""

import json
import time
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from reflexion.core import ambient
from reflexion.core.budget import Usage
from reflexion.core.events import Call
from reflexion.core.text import as_text, clip
from reflexion.core.values import OBSERVATION, Brief, Step, action_step
from reflexion.models.prices import cost_of
from reflexion.parsing.replies import without_thinking
from reflexion.parsing.replies.data import is_json


@dataclass(frozen=True)
class Adapter:
    """`instructions` go ahead of the brief; the agent keeps its own."""

    _: KW_ONLY
    instructions: str = ""

    def _prompt(self, brief: Brief) -> str:
        return f"{self.instructions}\n\n{brief}".strip()


class Trace:
    """One attempt of an outside agent. `price` is US dollars per million input and output tokens."""

    def __init__(self, prompt: str, price: tuple[float, float] | None) -> None:
        self._unrecorded = prompt
        self._price = price
        self._asked_at = time.monotonic()

    def asking(self) -> None:
        """Raises `Halt` if the budget allows no further model call."""
        ambient.check_budget()
        self._asked_at = time.monotonic()

    def answered(self, model: str, reply: str, usage: Usage) -> None:
        if self._price or usage.cost is None:
            import genai_prices

            tokens = genai_prices.Usage(
                input_tokens=usage.input_tokens,
                output_tokens=usage.output_tokens,
                cache_read_tokens=usage.cached_tokens,
            )
            usage = replace(usage, cost=cost_of(tokens, model, self._price))
        prompt = self._unrecorded
        self._unrecorded = ""
        ambient.book(usage, Call(model, "", prompt, without_thinking(reply), time.monotonic() - self._asked_at))
        if not usage.tokens:
            ambient.warn(f"{model} reports no usage, so its tokens are not counted")
        if usage.cost is None:
            ambient.refuse_money_cap(f"{model} has none listed; give the adapter price=")

    def action(self, tool: str, arguments: Any, kind: str = "action") -> None:
        readable = isinstance(arguments, str) and is_json(arguments)
        ambient.record(action_step(tool, json.loads(arguments) if readable else arguments, kind))

    def observation(self, tool: str, result: Any, *, failed: bool = False) -> None:
        text = clip(as_text(result), OBSERVATION)
        ambient.record(Step("observation", f"Error: {text}" if failed and not text.startswith("Error") else text, tool))
