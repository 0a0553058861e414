"""What a checkpoint holds: all that a run needs in order to go on, verbatim."""

import base64
import json
from dataclasses import dataclass, field, replace
from typing import Any

from reflexion.core import events
from reflexion.core.result import Result, result_of
from reflexion.core.text import plain
from reflexion.core.values import Reflection, Task, Verdict
from reflexion.journal import codec


@dataclass
class Work:
    """`since` is how many events came before a person last sent the run back: its limits count from there.

    An `interactive` run stays open to feedback even after it has passed.
    """

    task: Task
    history: list[events.Event] = field(default_factory=list)
    since: int = 1
    interactive: bool = False

    @property
    def result(self) -> Result:
        return result_of(self.history)

    def dump(self) -> str:
        # Prompts and replies are the bulk of a run, and the journal has them.
        slim = (replace(e, call=_named(e.call)) if isinstance(e, events.Charged) else e for e in self.history)
        return json.dumps(
            {
                "events": [codec.encode(event, lambda data: data) for event in slim],
                "target": plain(self.task.target),
                "images": [base64.b64encode(image.data).decode() for image in self.task.images],
                "since": self.since,
                "interactive": self.interactive,
            }
        )

    @classmethod
    def load(cls, run_id: str, text: str) -> "Work":
        data: dict[str, Any] = json.loads(text)
        started, *rest = codec.decode(run_id, data["events"])
        assert isinstance(started, events.Started)
        contents = zip(started.task.images, map(base64.b64decode, data["images"]), strict=True)
        task = replace(started.task, images=tuple(replace(image, data=content) for image, content in contents))
        history = [replace(started, task=task), *rest]
        return cls(replace(task, target=data["target"]), history, data["since"], data["interactive"])


def heard(result: Result, verdict: Verdict) -> list[events.Event]:
    """A person's word on a run at rest: a grade if it waits for one, an overruling, or else a hint."""
    if result.waiting and result.unjudged:
        return [events.Reopened(), events.Judged(verdict)]
    if verdict.passed or result.passed:
        return [events.Reopened(verdict)]
    if result.trials and not result.unjudged and verdict.feedback:
        return [events.Reopened(), events.Reflected(Reflection(verdict.feedback, source="person"))]
    return [events.Reopened()]


def _named(call: events.Call | None) -> events.Call | None:
    return call and replace(call, system="", prompt="", reply="")
