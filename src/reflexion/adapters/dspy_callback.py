"""Records what a dspy program does, through one of dspy's callbacks."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from reflexion.adapters.base import Trace
from reflexion.adapters.pricing import AgentModel, Tokens
from reflexion.core.text import plural

_ANSWER_TOOLS = ("submit", "finish")  # that is how a ReAct's answer arrives


def callback_for(trace: Trace) -> Any:
    """Return a callback that books model calls, records tools, and stops a `ReAct` that has used up its turns."""
    import dspy
    from dspy.utils.callback import ACTIVE_CALL_ID, BaseCallback

    calls: dict[str, tuple[Any, Any, ExitStack]] = {}
    tools: dict[str, str] = {}
    turns: dict[str, tuple[int, int]] = {}  # used and allowed, for each ReAct under way

    class Callback(BaseCallback):  # type: ignore[misc]
        def on_module_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
            trace.require_running()
            if isinstance(instance, dspy.ReAct):
                turns[call_id] = (0, inputs.get("kwargs", {}).get("max_iters", instance.max_iters))
            caller = ACTIVE_CALL_ID.get()
            if caller in turns:
                used, allowed = turns[caller]
                if used == allowed:  # dspy would now pay for one more call, to force an answer
                    trace.out_of_turns(plural(allowed, "step"))
                turns[caller] = (used + 1, allowed)

        def on_lm_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
            trace.asking()
            tracking = ExitStack()
            calls[call_id] = (instance, tracking.enter_context(dspy.track_usage()), tracking)

        def on_lm_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
            lm, tracker, tracking = calls.pop(call_id)
            tracking.close()
            used = tracker.get_total_tokens().get(lm.model, {})
            if exception and not used:
                return
            if lm.cache and not used:
                trace.warn(f"{lm.model} may have answered from dspy's cache; give it cache=False to get new samples")
            url = lm.kwargs.get("api_base") or lm.kwargs.get("base_url") or ""
            trace.answered(AgentModel(lm.model, url=url), _text(outputs), _tokens(used))

        def on_tool_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
            if instance.name not in _ANSWER_TOOLS:
                trace.action(instance.name, inputs.get("kwargs", inputs))
                tools[call_id] = instance.name

        def on_tool_end(self, call_id: str, outputs: Any, exception: BaseException | None = None) -> None:
            if call_id not in tools:
                return
            if exception:
                trace.tool_raised(tools.pop(call_id), exception)
            else:
                trace.observation(tools.pop(call_id), outputs)

    return Callback()


def _text(outputs: Any) -> str:
    if isinstance(outputs, list | tuple):
        return "\n".join(_text(output) for output in outputs)
    if isinstance(outputs, str):
        return outputs
    return getattr(outputs, "text", None) or ""


def _tokens(used: Mapping[str, Any]) -> Tokens:
    details = used.get("prompt_tokens_details") or {}
    read = details.get("cached_tokens") or 0
    written = used.get("cache_creation_input_tokens") or details.get("cache_creation_tokens") or 0
    return Tokens(used.get("prompt_tokens") or 0, used.get("completion_tokens") or 0, read, written)
