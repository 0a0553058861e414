"""Runs an agent of smolagents as an actor."""

import io
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from reflexion.adapters.base import Adapter, Trace
from reflexion.adapters.pricing import AgentModel, Tokens, keep_price_lists_offline
from reflexion.core import threads
from reflexion.core.errors import InputError
from reflexion.core.images import Image
from reflexion.core.text import plural
from reflexion.core.values import Brief

_CODE = "python_interpreter"  # what smolagents calls a CodeAgent's action


@dataclass(frozen=True)
class Smolagents(Adapter):
    """Runs a copy of `agent` for each attempt, so that attempts share no memory and no variables.

    Using up its `max_steps` fails the attempt. A call of a managed agent is a `delegation` step, and counts towards the
    budget. An executor that is not the local one cannot be copied, so attempts take turns with it.
    """

    agent: Any
    _: KW_ONLY
    price: tuple[float, float] | None = None
    _executor_lock: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not hasattr(self.agent, "managed_agents"):
            raise InputError(f"Smolagents takes a CodeAgent or a ToolCallingAgent, not {type(self.agent).__name__}")
        keep_price_lists_offline()

    async def __call__(self, brief: Brief) -> Any:
        prompt = self._prompt(brief)
        with Trace(prompt, self.price) as trace:
            return await threads.call(self._run, prompt, brief, trace)

    def _run(self, prompt: str, brief: Brief, trace: Trace) -> Any:
        from smolagents import AgentText

        pictures = [_picture(image) for image in brief.task.images]
        agent = _copy_of(self.agent, trace)
        # At its limit, the agent would pay for one more call, to force an answer.
        agent.provide_final_answer = lambda *_, **__: trace.out_of_turns(plural(agent.max_steps, "step"))
        with ExitStack() as stack:
            if _shares_an_executor(self.agent):
                stack.enter_context(self._executor_lock)
            for event in agent.run(prompt, stream=True, images=pictures or None):
                _record(event, trace)
        if isinstance(event.output, AgentText):
            return event.output.to_string()
        return event.output


def _picture(image: Image) -> Any:
    import PIL.Image

    try:
        return PIL.Image.open(io.BytesIO(image.data)).copy()
    except OSError as error:
        raise InputError(f"the image {image.name} is damaged, so smolagents cannot take it; save it again") from error


def _has_remote_executor(agent: Any) -> bool:
    from smolagents import LocalPythonExecutor

    return not isinstance(getattr(agent, "python_executor", None), LocalPythonExecutor | None)


def _shares_an_executor(agent: Any) -> bool:
    return _has_remote_executor(agent) or any(map(_shares_an_executor, agent.managed_agents.values()))


def _copy_of(original: Any, trace: Trace) -> Any:
    """Return an agent with a state of its own, whose model, tools and managed agents report to `trace`."""
    from smolagents import AgentMemory

    agent = copy(original)
    agent.memory = AgentMemory(original.system_prompt)
    agent.state = dict(original.state)
    agent.model = _Model(original.model, trace)
    workers = original.managed_agents.items()
    agent.managed_agents = {name: _Tool(_copy_of(worker, trace), trace, "delegation") for name, worker in workers}
    if _has_remote_executor(original):
        return agent  # its tools are sent there as source code
    agent.tools = {name: _Tool(tool, trace, "action") for name, tool in original.tools.items()}
    agent.tools["final_answer"] = original.tools["final_answer"]
    if hasattr(original, "python_executor"):
        agent.python_executor = copy(original.python_executor)
        agent.python_executor.state = dict(original.python_executor.state)
        agent.python_executor.custom_tools = dict(original.python_executor.custom_tools)
    return agent


def _record(event: Any, trace: Trace) -> None:
    """Record a CodeAgent's code and its output, and the mistakes that never reached a tool."""
    from smolagents import ActionStep, AgentToolExecutionError, ToolCall

    if isinstance(event, ToolCall) and event.name == _CODE and isinstance(event.arguments, str):
        trace.action(_CODE, event.arguments)
    if not isinstance(event, ActionStep):
        return
    name = _CODE if event.code_action else ""
    came_from_a_tool = isinstance(event.error, AgentToolExecutionError) and event.error.__cause__
    if event.error and not came_from_a_tool:
        trace.observation(name, str(event.error), failed=True)
    elif event.code_action and event.observations and not event.is_final_answer:
        trace.observation(name, event.observations)


@dataclass
class _Tool:
    """Stands in for a tool or a managed agent, and records its calls."""

    _tool: Any
    _trace: Trace
    _kind: str

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    def __call__(self, *values: Any, **named: Any) -> Any:
        arguments = dict(zip(self._tool.inputs, values, strict=False)) | named
        arguments.pop("sanitize_inputs_outputs", None)
        self._trace.action(self._tool.name, arguments, self._kind)
        try:
            result = self._tool(*values, **named)
        except Exception as error:
            self._trace.tool_raised(self._tool.name, error)
            raise
        self._trace.observation(self._tool.name, result)
        return result


@dataclass
class _Model:
    """Stands in for a model, and books its calls."""

    _model: Any
    _trace: Trace

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def generate(self, *values: Any, **named: Any) -> Any:
        self._trace.asking()
        message = self._model.generate(*values, **named)
        self._book(message)
        return message

    def generate_stream(self, *values: Any, **named: Any) -> Iterator[Any]:
        from smolagents import agglomerate_stream_deltas

        self._trace.asking()
        deltas = []
        for delta in self._model.generate_stream(*values, **named):
            deltas.append(delta)
            yield delta
        self._book(agglomerate_stream_deltas(deltas))

    def _book(self, message: Any) -> None:
        tokens = Tokens()
        if message.token_usage:
            reported = getattr(message.raw, "usage", None)
            details = getattr(reported, "prompt_tokens_details", None)
            read = getattr(details, "cached_tokens", None)
            written = getattr(reported, "cache_creation_input_tokens", None) or getattr(
                details, "cache_write_tokens", 0
            )
            tokens = Tokens(
                message.token_usage.input_tokens, message.token_usage.output_tokens, read or 0, written or 0
            )
        client = getattr(self._model, "client", None)
        url = getattr(self._model, "api_base", None) or getattr(client, "base_url", None) or ""
        model = AgentModel(getattr(self._model, "model_id", None) or "the agent's model", url=str(url))
        self._trace.answered(model, str(message.content or ""), tokens)
