"""Runs a LangGraph graph as an actor."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from reflexion.adapters.base import Adapter, Trace
from reflexion.adapters.langgraph_mode import needs_invoke
from reflexion.adapters.pricing import AgentModel, Tokens
from reflexion.core import threads
from reflexion.core.errors import AttemptFailed, Halt, InputError, require_count
from reflexion.core.values import Brief

if TYPE_CHECKING:
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.outputs import LLMResult

_TURNS = 25
_NO_LIMIT = 9999  # the recursion limit that LangChain's create_agent sets by itself
# LangGraph's prebuilt agent and LangChain's middleware do not raise at their limits; they answer with these words.
_OUT_OF_TURNS = ("Sorry, need more steps to process this request.", "Model call limits exceeded")


@dataclass(frozen=True)
class LangGraph(Adapter):
    """Runs a compiled `graph` once for each attempt, as a new conversation, with its `config` and runtime `context`.

    By default the brief goes into `messages` and the last message comes back. For another state, `input` makes it from
    the brief, and `output` takes the answer from it. An attempt fails when it needs more than `turns` model calls: 25,
    unless you have set a `recursion_limit`. An interrupt ends the run. `sync=True` always uses `invoke`, which is
    otherwise kept for graphs whose checkpointer or middleware needs it.
    """

    graph: Any
    _: KW_ONLY
    input: Callable[[Brief], Any] | None = None
    output: Callable[[Any], Any] | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    context: Any = None
    turns: int | None = None
    sync: bool = False
    price: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.graph, "ainvoke"):
            raise InputError(f"LangGraph takes a compiled graph, not {type(self.graph).__name__}; call its compile()")
        if not self.input and "messages" not in getattr(self.graph, "stream_channels_list", ["messages"]):
            raise InputError('the graph has no "messages"; give input=, as in lambda brief: {"question": str(brief)}')
        if self.turns is not None:
            require_count("turns", self.turns, least=1)

    async def __call__(self, brief: Brief) -> Any:
        from langgraph.errors import GraphRecursionError

        prompt = self._prompt(brief)
        if self.input:
            state = self.input(brief)
        else:
            state = {"messages": [_message(prompt, brief)]}
        try:
            with Trace(prompt, self.price, self._turns()) as trace:
                state = await self._run(state, trace)
        except Exception as error:
            if isinstance(error, GraphRecursionError) or type(error).__name__.endswith("CallLimitExceededError"):
                raise AttemptFailed(f"The agent ran out of turns. {str(error).split('. ')[0]}.") from error
            raise
        if isinstance(state, Mapping) and state.get("__interrupt__"):
            raise Halt("the graph waits for a person", reason="guardrail")
        output = (self.output or _answer_in)(state)
        if isinstance(output, str) and output.startswith(_OUT_OF_TURNS):
            raise AttemptFailed("The agent ran out of turns.")
        return output

    def _turns(self) -> int | None:
        if self.turns:
            return self.turns
        built_in = getattr(self.graph, "config", None) or {}
        if "recursion_limit" in self.config or built_in.get("recursion_limit", _NO_LIMIT) != _NO_LIMIT:
            return None
        return _TURNS

    async def _run(self, state: Any, trace: Trace) -> Any:
        from langchain_core.runnables.config import merge_configs

        ours: Any = {"callbacks": [_handler(trace)], "configurable": {"thread_id": str(uuid.uuid4())}}
        theirs: Any = self.config
        config = merge_configs(ours, theirs)
        if "recursion_limit" in theirs:
            config["recursion_limit"] = theirs["recursion_limit"]  # the merge drops 25, which is LangChain's default
        options = {}
        if self.context is not None:
            options["context"] = self.context
        if self.sync or await needs_invoke(self.graph):
            return await threads.call(partial(self.graph.invoke, state, config, **options))
        return await self.graph.ainvoke(state, config, **options)


def _message(prompt: str, brief: Brief) -> Any:
    from langchain_core.messages import HumanMessage

    if not brief.task.images:
        return HumanMessage(prompt)
    pictures = [{"type": "image_url", "image_url": {"url": image.url}} for image in brief.task.images]
    return HumanMessage([*pictures, {"type": "text", "text": prompt}])


def _answer_in(state: Any) -> Any:
    if not isinstance(state, Mapping) or not state.get("messages"):
        return state
    structured = state.get("structured_response")
    if structured is not None:
        return structured
    from langchain_core.messages import convert_to_messages

    return str(convert_to_messages(state["messages"][-1:])[0].text)


def _model(serialized: Mapping[str, Any], metadata: Mapping[str, Any]) -> AgentModel:
    settings = serialized.get("kwargs", {})
    url = settings.get("openai_api_base") or settings.get("base_url") or ""
    return AgentModel(metadata.get("ls_model_name", "the graph's model"), metadata.get("ls_provider", ""), str(url))


def _tokens(used: Mapping[str, Any]) -> Tokens:
    details = used.get("input_token_details", {})

    def total(ending: str) -> int:  # OpenAI's service tier comes first, as in "flex_cache_read"
        return sum(count or 0 for name, count in details.items() if name.endswith(ending))

    for_an_hour = total("ephemeral_1h_input_tokens")
    written = max(total("cache_creation"), total("ephemeral_5m_input_tokens") + for_an_hour)
    return Tokens(used.get("input_tokens", 0), used.get("output_tokens", 0), total("cache_read"), written, for_an_hour)


def _handler(trace: Trace) -> BaseCallbackHandler:
    from langchain_core.callbacks import BaseCallbackHandler

    models: dict[uuid.UUID, AgentModel] = {}
    tools: dict[uuid.UUID, str] = {}

    class Handler(BaseCallbackHandler):
        raise_error = True
        run_inline = True

        def on_chain_start(self, *_: Any, **__: Any) -> None:
            trace.require_running()

        def on_llm_start(self, serialized: Any, *_: Any, run_id: uuid.UUID, metadata: Any = None, **__: Any) -> None:
            trace.asking()
            models[run_id] = _model(serialized or {}, metadata or {})

        on_chat_model_start = on_llm_start

        def on_llm_end(self, response: LLMResult, *, run_id: uuid.UUID, **_: Any) -> None:
            reply = response.generations[0][0]
            message = getattr(reply, "message", None)
            used = getattr(message, "usage_metadata", None) or {}
            trace.answered(models.pop(run_id), reply.text, _tokens(used))

        def on_tool_start(
            self, serialized: Any, input_str: str, *, run_id: uuid.UUID, inputs: Any = None, **_: Any
        ) -> None:
            tools[run_id] = serialized["name"]
            trace.action(tools[run_id], input_str if inputs is None else inputs)

        def on_tool_end(self, output: Any, *, run_id: uuid.UUID, **_: Any) -> None:
            failed = getattr(output, "status", "") == "error"
            trace.observation(tools.pop(run_id), getattr(output, "content", output), failed=failed)

        def on_tool_error(self, error: BaseException, *, run_id: uuid.UUID, **_: Any) -> None:
            trace.tool_raised(tools.pop(run_id), error)

    return Handler()
