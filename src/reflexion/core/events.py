"""What sinks are told as a run goes. The events of a run are enough to rebuild its `Result`."""

import time
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from reflexion.core.budget import Usage
from reflexion.core.errors import StopCode
from reflexion.core.values import Brief, Lesson, Reflection, Step, Task, Verdict

__all__ = [
    "Acted",
    "Briefed",
    "Call",
    "CallFailed",
    "Charged",
    "Ended",
    "Event",
    "Heard",
    "Judged",
    "Kept",
    "Learned",
    "NotLearned",
    "Reflected",
    "Reopened",
    "Started",
    "Stepped",
    "Warned",
]


@dataclass(frozen=True, kw_only=True)
class _Event:
    run_id: str = ""
    at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Started(_Event):
    """`instructions` are the actor's standing ones, if any. `parent_id` is the run that this one is within.

    `check` is a digest that is the same for all runs under one check, and `project` that of the run's memory. A run
    that is not `checked` is to get no verdict.
    """

    task: Task
    instructions: str = ""
    parent_id: str | None = None
    check: str = ""
    project: str = ""
    checked: bool = True
    has_target: bool = False


@dataclass(frozen=True)
class Briefed(_Event):
    """An attempt begins."""

    brief: Brief


@dataclass(frozen=True)
class Stepped(_Event):
    step: Step


@dataclass(frozen=True)
class Call:
    """One exchange with a model. The reply is without the model's thinking."""

    model: str
    system: str
    prompt: str
    reply: str
    seconds: float
    cut_off: bool = False


@dataclass(frozen=True)
class Charged(_Event):
    """A role spent something. `call` is None where an outside agent reported it with `charge`."""

    role: str
    usage: Usage
    call: Call | None = None


@dataclass(frozen=True)
class CallFailed(_Event):
    """A model gave no reply, after all its tries. `error_type` is the name of the error's class."""

    role: str
    model: str
    seconds: float
    error_type: str


@dataclass(frozen=True)
class Acted(_Event):
    output: Any


@dataclass(frozen=True)
class Judged(_Event):
    verdict: Verdict


@dataclass(frozen=True)
class Reflected(_Event):
    reflection: Reflection


@dataclass(frozen=True)
class Learned(_Event):
    lesson: Lesson


@dataclass(frozen=True)
class Kept(_Event):
    """The run's answer has become an example."""

    example_id: str


@dataclass(frozen=True)
class NotLearned(_Event):
    """Why a fix left no lesson. `text` is the rule that was refused, where there was one that may be shown."""

    reason: str
    text: str = ""


@dataclass(frozen=True)
class Warned(_Event):
    """`code` is set for the warnings that a program may need to tell apart, such as `retry` or `memory_failed`."""

    message: str
    code: str = ""


@dataclass(frozen=True)
class Ended(_Event):
    """The run is over. If an error ended it, `error_type` is the name of that error's class."""

    stop_reason: str
    detail: str = ""
    stop_code: StopCode = ""
    error_type: str = ""


@dataclass(frozen=True)
class Reopened(_Event):
    """A run that had ended goes on. `verdict` is a person's, and overrules the check's on that `attempt`."""

    verdict: Verdict | None = None
    attempt: int = 0


@dataclass(frozen=True)
class Heard(_Event):
    """An end user's feedback on the answer that they got, which is that of `attempt`. `passed` may be None."""

    passed: bool | None = None
    comment: str = ""
    correction: str = ""
    attempt: int = 0


Event: TypeAlias = (
    Started
    | Briefed
    | Stepped
    | Charged
    | CallFailed
    | Acted
    | Judged
    | Reflected
    | Learned
    | Kept
    | NotLearned
    | Warned
    | Ended
    | Reopened
    | Heard
)
