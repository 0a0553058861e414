"""Converting tasks and events to and from unredacted JSON, for work that continues in another process."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from reflexion.core import events
from reflexion.core.images import Image
from reflexion.core.text import plain
from reflexion.core.values import Task
from reflexion.journal import codec


def pack_task(task: Task) -> dict[str, Any]:
    images = [plain(image) | {"data": base64.b64encode(image.data).decode()} for image in task.images]
    return {**plain(task), "images": images}


def unpack_task(data: dict[str, Any]) -> Task:
    images = [Image(**{**image, "data": base64.b64decode(image["data"])}) for image in data["images"]]
    return Task(**{**data, "images": images})


def pack_event(event: events.Event) -> tuple[str, dict[str, Any]]:
    """Return an event's kind and unredacted data, without the task.

    Prompts and replies are left out too: they are the bulk of a run, and the journal has them.
    """
    kind, data = codec.encode(_slim(event), lambda data: data)
    data.pop("task", None)
    return kind, data


def pack_events(history: Sequence[events.Event]) -> dict[str, Any]:
    return {"run_id": history[0].run_id, "events": [pack_event(event) for event in history]}


def unpack_events(data: dict[str, Any], task: Task) -> list[events.Event]:
    return codec.decode(data["run_id"], data["events"], replace(task, target=None))


def _slim(event: events.Event) -> events.Event:
    if isinstance(event, events.Charged) and event.call:
        return replace(event, call=replace(event.call, system="", prompt="", reply=""))
    return event
