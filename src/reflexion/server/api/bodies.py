"""The API's request and response bodies. Unknown fields are refused, so a client cannot change a job's settings."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, StrictBool

from reflexion.core.budget import Usage
from reflexion.core.result import NotLearned
from reflexion.core.values import Lesson, Task, Trial
from reflexion.journal.listing import Status
from reflexion.memory import StoredLesson
from reflexion.memory.lesson import Change, Outcome

_Name = Annotated[str, Field(max_length=200)]
_Tags = Annotated[list[_Name], Field(max_length=50)]
_Score = Annotated[float | None, Field(ge=0, le=1)]
_Count = Annotated[int, Field(ge=0, le=10**9)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class _Task(_Body):
    task: str
    id: _Name | int | None = None
    user: _Name | None = None
    """The user that the run belongs to. Only an admin may name another user."""
    tags: _Tags = []
    metadata: dict[str, JsonValue] = {}

    def as_task(self, target: Any = None) -> Task:
        return Task(self.task, id=self.id, user=self.user, tags=self.tags, metadata=self.metadata, target=target)


class NewRun(_Task):
    job: _Name | None = None
    """The job to run. It is required if the server has several."""
    target: JsonValue = None
    """The right answer, for a job that compares with one."""
    wait: Literal["no", "answer", "result"] = "no"
    """`answer` replies with the first output, before its check, and `result` when the run ends. Neither is redacted."""


class EndUserFeedback(_Body):
    id: Annotated[str, Field(max_length=200)]
    """The `id` of the reply."""
    passed: StrictBool | None = None
    comment: str | None = None
    """What the end user said. It becomes a general rule, or nothing."""
    correction: str | None = None
    """The reply as it should have been. It becomes an example."""


class Recall(_Task):
    instructions: str = ""
    """The agent's standing instructions. Tasks under the same ones share lessons."""


class Spent(_Body):
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    cost: Annotated[float | None, Field(ge=0, le=1e6)] = None


class Report(_Body):
    output: JsonValue
    passed: bool
    feedback: str = ""
    """What the check said. Lessons are drawn from it."""
    score: _Score = None
    reflection: str = ""
    """The agent's own reflection, which is used instead of the server's."""
    final: bool = False
    """True if the agent will make no further attempt."""
    usage: Spent | None = None


class Feedback(_Body):
    passed: bool
    comment: str = ""
    score: _Score = None
    attempt: int | None = None
    """The attempt that the person saw. By default the one that waits for a grade, or the early answer, or the best."""
    job: _Name | None = None
    """The job that continues the run. A run without a checkpoint needs one, and a record with nothing redacted."""


class NewLesson(_Body):
    text: str
    task: str | None = None
    user: _Name | None = None
    """The user that the lesson belongs to, or `*` to share it. Only an admin may name another user or share."""
    tags: _Tags = []


class Edit(_Body):
    text: str


class Vote(_Body):
    direction: Literal["up", "down"]


class Retirement(_Body):
    reason: str = ""


class Queued(_Body):
    run_id: str


class Heard(Queued):
    resumed: bool
    """False if the run has no checkpoint, so that the feedback was only recorded."""


class Run(Queued):
    status: Status
    task: Task
    started_at: float
    passed: bool
    output: Any
    score: float
    attempt: int
    stop_reason: str
    detail: str
    reflections: list[str]
    lessons: list[Lesson]
    learned: list[Lesson]
    not_learned: list[NotLearned]
    escalation: str | None
    warnings: list[str]
    self_checked: bool
    usage: dict[str, Usage]
    spent: Usage
    models: dict[str, str]
    seconds: float
    parent_id: str | None
    trials: list[Trial]
    source: Literal["agent", "memory"]
    example_id: str | None


class NextAttempt(Queued):
    done: bool
    reflection: str | None
    lessons: list[Lesson]
    """The lessons for the next attempt."""
    prompt: str | None
    """The task, the lessons and the reflections as one text."""
    learned: list[Lesson]


@dataclass(frozen=True, kw_only=True)
class LessonWithPast(StoredLesson):
    history: list[Change]
    outcomes: list[Outcome]
