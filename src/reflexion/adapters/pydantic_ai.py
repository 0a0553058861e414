"""Runs a pydantic-ai agent as an actor."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from reflexion.adapters.base import Adapter, Trace
from reflexion.adapters.pricing import AgentModel, Tokens
from reflexion.core.errors import AttemptFailed, Halt, InputError
from reflexion.core.values import Brief

if TYPE_CHECKING:
    from pydantic_ai import Agent, AgentRun, ModelResponse, RunUsage


@dataclass(frozen=True)
class PydanticAI(Adapter):
    """Runs `agent` once for each attempt, with `options` for its `run`, such as `deps` or `usage_limits`.

    Its limit on requests or tool calls, or running out of retries, fails the attempt. Its limit on tokens or cost ends
    the run as `budget`.
    """

    agent: Agent[Any, Any]
    _: KW_ONLY
    options: Mapping[str, Any] = field(default_factory=dict)
    price: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.agent, "iter"):
            raise InputError(f"PydanticAI takes a pydantic_ai.Agent, not {type(self.agent).__name__}")
        os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")  # or its first run would ask a package index

    async def __call__(self, brief: Brief) -> Any:
        from pydantic_ai import exceptions as faults

        try:
            return await self._run(brief)
        except faults.UsageLimitExceeded as error:
            limit = re.split(r"\. Consider", str(error))[0]
            if re.search(r"\b(?:request|tool_calls)_limit", limit):
                raise AttemptFailed(f"The agent ran out of turns. {limit}.") from error
            raise Halt(limit, reason="budget") from error
        except faults.ContentFilterError as error:
            raise Halt(error.message, reason="guardrail") from error
        except (faults.ToolRetriesExceeded, faults.OutputRetriesExceeded, faults.OutputTokenLimitExceeded) as error:
            raise AttemptFailed(f"{error.message}\n{error.__cause__ or ''}".strip()) from error

    async def _run(self, brief: Brief) -> Any:
        from reflexion.models.messages import user_content

        prompt = self._prompt(brief)
        with Trace(prompt, self.price) as trace:
            async with self.agent.iter(user_content(prompt, brief.task.images), **self.options) as run:
                watcher = _Watcher(run, trace)
                try:
                    async for node in run:
                        watcher.see(node)
                finally:
                    watcher.book()
        assert run.result is not None
        return run.result.output


class _Watcher:
    """Records a run's tools and books its usage, which includes that of the agents that its tools call."""

    def __init__(self, run: AgentRun[Any, Any], trace: Trace) -> None:
        self._run = run
        self._trace = trace
        self._booked: RunUsage = copy(run.usage)
        self._model = AgentModel("the agent's model")

    def see(self, node: Any) -> None:
        response: ModelResponse | None = getattr(node, "model_response", None)
        self.book(response)
        if response:
            for call in response.tool_calls:
                if not call.tool_name.startswith("final_result"):  # that is how structured output arrives
                    self._trace.action(call.tool_name, call.args)
        request = getattr(node, "request", None)
        if request:
            for part in request.parts:
                if part.part_kind == "tool-return":
                    self._trace.observation(part.tool_name, part.content, failed=part.outcome != "success")
            self._trace.asking()

    def book(self, response: ModelResponse | None = None) -> None:
        """Book what the run's usage has grown by."""
        now = copy(self._run.usage)
        before = self._booked
        if response and response.model_name:
            self._model = AgentModel(response.model_name, response.provider_name or "", response.provider_url or "")
        if now.requests == before.requests and now.total_tokens == before.total_tokens:
            return
        self._booked = now
        tokens = Tokens(
            now.input_tokens - before.input_tokens,
            now.output_tokens - before.output_tokens,
            now.cache_read_tokens - before.cache_read_tokens,
            now.cache_write_tokens - before.cache_write_tokens,
        )
        cost = None
        if now.cost:
            cost = float(now.cost - (before.cost or 0))
        reply = (response and response.text) or ""
        self._trace.answered(self._model, reply, tokens, cost=cost, calls=now.requests - before.requests)
