"""Finds out whether a LangGraph graph must be run with `invoke`.

`ainvoke` runs sync nodes, tools and models in threads, but it fails on a checkpointer or middleware that has only sync
methods. To try it and then fall back would repeat tools and paid calls, so the graph is looked at before it runs.
"""

import inspect
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

_LIBRARIES = ("langchain", "langgraph", "langsmith")


async def needs_invoke(graph: Any) -> bool:
    """Return whether the graph, or a graph within it, has a part that `ainvoke` cannot run."""
    from langgraph.checkpoint.base import BaseCheckpointSaver

    for part in _parts(graph):
        if _is_sync_middleware(part):
            return True
        if isinstance(part, BaseCheckpointSaver):
            try:
                await part.aget_tuple({"configurable": {"thread_id": str(uuid.uuid4()), "checkpoint_ns": ""}})
            except NotImplementedError:
                return True
    return False


def _is_sync_middleware(part: Any) -> bool:
    # By name, because a graph may be built without the langchain package.
    bases = [base for base in type(part).__mro__ if base.__name__ == "AgentMiddleware"]
    if not bases:
        return False

    def defines(hook: str) -> bool:
        return getattr(type(part), hook) is not getattr(bases[-1], hook)

    return any(defines(hook) and not defines(f"a{hook}") for hook in ("wrap_model_call", "wrap_tool_call"))


def _parts(graph: Any) -> Iterator[Any]:
    seen: dict[int, Any] = {}
    waiting = [graph]
    while waiting:
        part = waiting.pop()
        if id(part) not in seen:
            seen[id(part)] = part
            waiting.extend(_held_by(part))
            yield part


def _held_by(part: Any) -> Iterable[Any]:
    """Return what `part` is made of. A compiled agent does not list its middleware, but its nodes' closures hold it."""
    from langchain_core.runnables import Runnable
    from langgraph.pregel import Pregel

    if isinstance(part, Pregel):
        return [part.checkpointer, *(node.bound for node in part.nodes.values())]
    if isinstance(part, Runnable):
        return vars(part).values()
    if isinstance(part, list | tuple):
        return part
    if inspect.ismethod(part):
        return [part.__self__]
    held = []
    # A user's own function decides for itself how it calls a graph.
    if inspect.isfunction(part) and part.__globals__.get("__name__", "").startswith(_LIBRARIES):
        for cell in part.__closure__ or ():
            with suppress(ValueError):  # the variable was never set
                held.append(cell.cell_contents)
    return held
