"""Events as they are stored: a kind, and redacted JSON."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter

from reflexion.core.events import Event, Started
from reflexion.core.text import plain

_KINDS: dict[str, type[Event]] = {kind.__name__.lower(): kind for kind in get_args(Event)}


def encode(event: Event, redact: Callable[[Any], Any]) -> tuple[str, dict[str, Any]]:
    data = plain(event)
    del data["run_id"]
    if "brief" in data:
        del data["brief"]["task"]  # it stands once, in the first event
    if not isinstance(event, Started):
        return type(event).__name__.lower(), redact(data)
    # A scope is a key, and must stay apart from other scopes.
    data = redact(data | {"task": data["task"] | {"user": None}, "parent_id": None})
    data["task"]["user"] = event.task.user
    data["parent_id"] = event.parent_id
    return type(event).__name__.lower(), data


def decode(run_id: str, rows: Iterable[tuple[str, dict[str, Any]]], task: Any = None) -> list[Event]:
    """`task` is for a first event that was stored without it."""
    events = []
    for kind, data in rows:
        if kind == "started":
            task = data.setdefault("task", task)
        if "brief" in data:
            data["brief"]["task"] = task
        events.append(_adapter(kind).validate_python(data | {"run_id": run_id}))
    return events


def as_json(event: Event) -> dict[str, Any]:
    """An event as exports and the API give it."""
    return {"kind": type(event).__name__.lower(), **plain(event)}


@cache
def _adapter(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(_KINDS[kind])
