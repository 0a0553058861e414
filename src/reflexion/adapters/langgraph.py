"""A LangGraph graph as an actor."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from reflexion.adapters.base import Adapter, Trace
from reflexion.core.budget import Usage
from reflexion.core.errors import AttemptFailed, Halt, InputError
from reflexion.core.values import Brief

if TYPE_CHECKING:
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.outputs import LLMResult

# LangGraph's prebuilt agent and LangChain's middleware do not raise at their limits; they answer with these words.
_OUT_OF_TURNS = ("Sorry, need more steps to process this request.", "Model call limits exceeded")


@dataclass(frozen=True)
class LangGraph(Adapter):
    """Invokes a compiled `graph` for each attempt, in a new thread, with `config` such as `{"recursion_limit": 20}`.

    By default the brief goes into `messages` and the last message comes back. For another state, `input` makes it from
    the brief, and `output` takes the answer from it. The recursion limit fails the attempt; an interrupt ends the run.
    """

    graph: Any
    _: KW_ONLY
    input: Callable[[Brief], Any] | None = None
    output: Callable[[Any], Any] | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    price: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.graph, "ainvoke"):
            raise InputError(f"LangGraph takes a compiled graph, not {type(self.graph).__name__}; call its compile()")
        if not self.input and "messages" not in getattr(self.graph, "stream_channels_list", ["messages"]):
            raise InputError('the graph has no "messages"; give input=, as in lambda brief: {"question": str(brief)}')

    async def __call__(self, brief: Brief) -> Any:
        from langchain_core.runnables.config import merge_configs
        from langgraph.errors import GraphRecursionError

        prompt = self._prompt(brief)
        ours: Any = {
            "callbacks": [_handler(Trace(prompt, self.price))],
            "configurable": {"thread_id": str(uuid.uuid4())},
        }
        theirs: Any = self.config
        if self.input:
            state = self.input(brief)
        else:
            state = {"messages": [_message(prompt, brief)]}
        try:
            state = await self.graph.ainvoke(state, merge_configs(ours, theirs))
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


def _message(prompt: str, brief: Brief) -> Any:
    from langchain_core.messages import HumanMessage

    pictures = [{"type": "image_url", "image_url": {"url": image.url}} for image in brief.task.images]
    return HumanMessage([*pictures, {"type": "text", "text": prompt}] if pictures else prompt)


def _answer_in(state: Any) -> Any:
    if not isinstance(state, Mapping) or not state.get("messages"):
        return state
    structured = state.get("structured_response")
    if structured is not None:
        return structured
    from langchain_core.messages import convert_to_messages

    return str(convert_to_messages(state["messages"][-1:])[0].text)


def _handler(trace: Trace) -> BaseCallbackHandler:
    from langchain_core.callbacks import BaseCallbackHandler

    names: dict[uuid.UUID, str] = {}

    class Handler(BaseCallbackHandler):
        raise_error = run_inline = True  # so that a Halt stops the graph

        def on_llm_start(self, *_: Any, run_id: uuid.UUID, metadata: Any = None, **__: Any) -> None:
            names[run_id] = (metadata or {}).get("ls_model_name", "the graph's model")
            trace.asking()

        on_chat_model_start = on_llm_start

        def on_llm_end(self, response: LLMResult, *, run_id: uuid.UUID, **_: Any) -> None:
            reply = response.generations[0][0]
            used = getattr(getattr(reply, "message", None), "usage_metadata", None) or {}
            cached = used.get("input_token_details", {}).get("cache_read") or 0
            usage = Usage(used.get("input_tokens", 0), used.get("output_tokens", 0), cached)
            trace.answered(names.pop(run_id), reply.text, usage)

        def on_tool_start(
            self, serialized: Any, input_str: str, *, run_id: uuid.UUID, inputs: Any = None, **_: Any
        ) -> None:
            names[run_id] = serialized["name"]
            trace.action(names[run_id], input_str if inputs is None else inputs)

        def on_tool_end(self, output: Any, *, run_id: uuid.UUID, **_: Any) -> None:
            failed = getattr(output, "status", "") == "error"
            trace.observation(names.pop(run_id), getattr(output, "content", output), failed=failed)

        def on_tool_error(self, error: BaseException, *, run_id: uuid.UUID, **_: Any) -> None:
            trace.observation(names.pop(run_id), str(error), failed=True)

    return Handler()
