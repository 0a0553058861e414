"""Converting events to and from their stored form: a kind, and redacted JSON."""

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
        del data["brief"]["task"]  # the task is stored once, in the first event
    kind = type(event).__name__.lower()
    if not isinstance(event, Started):
        return kind, redact(data)
    # The user and the parent's id are keys. Redacting them could make two different ones equal.
    data = redact(data | {"task": data["task"] | {"user": None}, "parent_id": None})
    data["task"]["user"] = event.task.user
    data["parent_id"] = event.parent_id
    return kind, data


def decode(run_id: str, rows: Iterable[tuple[str, dict[str, Any]]], task: Any = None) -> list[Event]:
    """Rebuild events from their stored form. `task` is used if the rows do not include the task."""
    events = []
    for kind, data in rows:
        if kind == "started":
            task = data.setdefault("task", task)
        if "brief" in data:
            data["brief"]["task"] = task
        events.append(_adapter(kind).validate_python(data | {"run_id": run_id}))
    return events


def as_json(event: Event) -> dict[str, Any]:
    """Return an event in the form that exports and the API use."""
    return {"kind": type(event).__name__.lower(), **plain(event)}


@cache
def _adapter(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(_KINDS[kind])
