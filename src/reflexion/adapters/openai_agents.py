"""An agent of the OpenAI Agents SDK as an actor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from reflexion.adapters.base import Adapter, Trace
from reflexion.core.budget import Usage
from reflexion.core.errors import AttemptFailed, Halt, InputError
from reflexion.core.values import Brief

if TYPE_CHECKING:
    from agents import Agent, ModelResponse, RunHooks


@dataclass(frozen=True)
class OpenAIAgents(Adapter):
    """Runs `agent` afresh for each attempt, with `options` for `Runner.run`, such as `max_turns` or `context`.

    Running out of turns fails the attempt, and a guardrail's tripwire ends the run. A handoff is a `delegation` step.
    The SDK's upload of traces is off, unless `options` has a `run_config`.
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

    async def __call__(self, brief: Brief) -> Any:
        import agents

        prompt = self._prompt(brief)
        pictures = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in brief.task.images]
        message: Any = [{"role": "user", "content": [*pictures, {"type": "input_text", "text": prompt}]}]
        options: dict[str, Any] = {"run_config": agents.RunConfig(tracing_disabled=True), **self.options}
        hooks = _hooks(Trace(prompt, self.price), options["run_config"])
        try:
            result = await agents.Runner.run(self.agent, message if pictures else prompt, hooks=hooks, **options)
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


def _hooks(trace: Trace, config: Any) -> RunHooks[Any]:
    from agents import ItemHelpers, RunHooks
    from agents.models import get_default_model

    class Hooks(RunHooks[Any]):
        async def on_llm_start(self, *_: Any, **__: Any) -> None:
            trace.asking()

        async def on_llm_end(self, context: Any, agent: Agent[Any], response: ModelResponse) -> None:
            model = getattr(config, "model", None) or agent.model or get_default_model()
            used = response.usage
            usage = Usage(used.input_tokens, used.output_tokens, used.input_tokens_details.cached_tokens)
            text = "".join(ItemHelpers.extract_last_text(item) or "" for item in response.output)
            trace.answered(str(getattr(model, "model", model)), text, usage)

        async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
            trace.action(tool.name, getattr(context, "tool_arguments", ""))

        async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
            trace.observation(tool.name, result, failed=str(result).startswith("An error occurred while"))

        async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
            trace.action(to_agent.name, "", "delegation")

    return Hooks()
