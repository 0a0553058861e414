"""Runs an agent of the OpenAI Agents SDK as an actor."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from reflexion.adapters.base import Adapter, Trace
from reflexion.adapters.pricing import AgentModel, Tokens, keep_price_lists_offline
from reflexion.core.errors import AttemptFailed, Halt, InputError
from reflexion.core.values import Brief

if TYPE_CHECKING:
    from agents import Agent, ModelResponse, RunConfig, RunContextWrapper, RunHooks, Usage

# The tools that run at OpenAI, with the fields that hold their arguments and their result.
_HOSTED_TOOLS = {
    "web_search_call": ("action", "status"),
    "file_search_call": ("queries", "results"),
    "code_interpreter_call": ("code", "outputs"),
    "image_generation_call": ("revised_prompt", "status"),
    "tool_search_call": ("arguments", "status"),
    "mcp_call": ("arguments", "output"),
}


@dataclass
class _Call:
    """A model call under way. The run's hooks hear of it unless a nested agent makes it."""

    model: AgentModel
    is_nested: bool = True


_call: ContextVar[_Call | None] = ContextVar("reflexion_agents_call", default=None)


@dataclass(frozen=True)
class OpenAIAgents(Adapter):
    """Runs `agent` once for each attempt, with `options` for `Runner.run`, such as `max_turns` or `context`.

    Running out of turns fails the attempt, and a guardrail's tripwire ends the run. A handoff is a `delegation` step.
    Agents that it calls through `as_tool()` count towards the budget. The SDK's upload of traces is off, unless
    `options` has a `run_config`.
    """

    agent: Agent[Any]
    _: KW_ONLY
    options: Mapping[str, Any] = field(default_factory=dict)
    price: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.agent, "handoffs"):
            raise InputError(f"OpenAIAgents takes an agents.Agent, not {type(self.agent).__name__}")
        if "hooks" in self.options:
            raise InputError("the adapter needs the run's hooks for itself; put yours on the agent, as Agent(hooks=)")
        keep_price_lists_offline()

    async def __call__(self, brief: Brief) -> Any:
        import agents

        prompt = self._prompt(brief)
        try:
            with Trace(prompt, self.price) as trace:
                config = _config(trace, self.options.get("run_config"))
                context = _context(trace, self.options.get("context"))
                options = {**self.options, "run_config": config, "context": context, "hooks": _hooks(trace, config)}
                result = await agents.Runner.run(self.agent, _message(prompt, brief), **options)
        except agents.AgentsException as error:
            if isinstance(error.__cause__, Halt | AttemptFailed):  # from a tool
                raise error.__cause__ from None
            if isinstance(error, agents.MaxTurnsExceeded):
                raise AttemptFailed(f"The agent ran out of turns. {error.message}.") from error
            if isinstance(error, agents.ModelBehaviorError):
                raise AttemptFailed(error.message) from error
            if type(error).__name__.endswith(("TripwireTriggered", "RefusalError")):
                raise Halt(str(error), reason="guardrail") from error
            raise
        if result.interruptions:
            raise Halt("a tool waits for a person's approval", reason="guardrail")
        return result.final_output


def _message(prompt: str, brief: Brief) -> Any:
    if not brief.task.images:
        return prompt
    pictures = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in brief.task.images]
    return [{"role": "user", "content": [*pictures, {"type": "input_text", "text": prompt}]}]


def _model(agent: Agent[Any], config: RunConfig) -> AgentModel:
    from agents.models import get_default_model

    model = config.model or agent.model or get_default_model()
    name = str(getattr(model, "model", model)).removeprefix("litellm/")
    return AgentModel(name, url=getattr(model, "base_url", None) or "")


def _tokens(used: Usage) -> Tokens:
    details = used.input_tokens_details
    written = getattr(details, "cache_write_tokens", None) or 0
    return Tokens(used.input_tokens, used.output_tokens, details.cached_tokens, written)


def _config(trace: Trace, given: Any) -> RunConfig:
    """Return a config that checks the budget before each model call. Nested agents inherit it, unlike the hooks."""
    from agents import RunConfig

    config: RunConfig = given or RunConfig(tracing_disabled=True)
    if isinstance(given, Mapping):
        config = RunConfig(**given)

    async def before_a_call(data: Any) -> Any:
        trace.asking()
        model_input = data.model_data
        if config.call_model_input_filter:
            model_input = config.call_model_input_filter(data)
        if isawaitable(model_input):
            model_input = await model_input
        _call.set(_Call(_model(data.agent, config)))
        return model_input

    return replace(config, call_model_input_filter=before_a_call)


def _context(trace: Trace, given: Any) -> RunContextWrapper[Any]:
    """Return a context that books the calls of nested agents, which add their usage to it."""
    from agents import RunContextWrapper, Usage

    class BookedUsage(Usage):
        def add(self, other: Usage) -> None:
            super().add(other)
            call = _call.get()
            _call.set(None)
            if call and call.is_nested:
                trace.answered(call.model, "", _tokens(other))
            elif not call and other.requests:  # an agent with a run_config of its own, so nothing ran before the call
                trace.answered(AgentModel("a nested agent's model"), "", _tokens(other), calls=other.requests)
                trace.require_budget()

    if isinstance(given, RunContextWrapper):
        context = copy(given)
    else:
        context = RunContextWrapper(given)
    context.usage = BookedUsage()
    return context


def _record_hosted_tool(trace: Trace, item: Any) -> None:
    fields = item.model_dump(exclude_none=True, warnings=False)
    name = fields.get("name") or item.type.removesuffix("_call")
    arguments, result = _HOSTED_TOOLS[item.type]
    trace.action(name, fields.get(arguments, ""))
    failed = "error" in fields or fields.get("status") == "failed"
    trace.observation(name, fields.get("error") or fields.get(result) or fields.get("status", ""), failed=failed)


def _hooks(trace: Trace, config: RunConfig) -> RunHooks[Any]:
    from agents import ItemHelpers, RunHooks

    class Hooks(RunHooks[Any]):
        async def on_llm_start(self, *_: Any, **__: Any) -> None:
            call = _call.get()
            if call:
                call.is_nested = False

        async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
            text = "".join(ItemHelpers.extract_last_text(item) or "" for item in response.output)
            trace.answered(_model(agent, config), text, _tokens(response.usage))
            for item in response.output:
                if item.type in _HOSTED_TOOLS:
                    _record_hosted_tool(trace, item)

        async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
            trace.action(tool.name, getattr(context, "tool_arguments", ""))

        async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
            trace.observation(tool.name, result, failed=str(result).startswith("An error occurred while"))

        async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
            trace.action(to_agent.name, "", "delegation")

    return Hooks()
