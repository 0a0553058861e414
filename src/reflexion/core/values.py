"""The values that pass between the parts of a loop."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from reflexion.core.errors import InputError
from reflexion.core.templates import Draft, beside
from reflexion.core.text import as_text, clip

# How many characters of each kind of data a brief shows.
_OUTPUT, _FEEDBACK, _NOTE = 24_000, 4_000, 2_000


@dataclass(frozen=True)
class Task:
    """What to do. Only evaluators see `target`: every other part gets the task without it."""

    prompt: str
    _: KW_ONLY
    id: str | None = None
    user: str | None = None
    tags: Sequence[str] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    target: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.prompt, str):
            raise InputError(f"a task is text or a Task, not {type(self.prompt).__name__}")
        if not self.prompt.strip():
            raise InputError("the task is empty; say what the agent should do")
        object.__setattr__(self, "tags", (self.tags,) if isinstance(self.tags, str) else tuple(map(str, self.tags)))
        for name in ("id", "user"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, str(value).strip() or None)
        if self.user is not None and (self.user == "*" or not self.user.isprintable()):
            raise InputError(f"{self.user!r} cannot be a run's user; shared lessons are added on purpose, by hand")

    def __str__(self) -> str:
        return self.prompt


@dataclass(frozen=True)
class Step:
    """Something that an actor did on its way, such as a `thought`, an `action` or an `observation`."""

    kind: str
    text: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", as_text(self.text))

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


@dataclass(frozen=True)
class Attempt:
    """What an actor returned, and the steps that it recorded. `output` is None after `AttemptFailed`."""

    output: Any
    steps: tuple[Step, ...] = ()

    @property
    def text(self) -> str:
        """The output as text; a structure is given as JSON."""
        return as_text(self.output)


@dataclass(frozen=True)
class Check:
    """One of the things that an evaluator looked at."""

    name: str
    passed: bool
    feedback: str = ""


@dataclass(frozen=True, init=False)
class Verdict:
    """An evaluator's finding. `score` is from 0 to 1: by default the share of `checks` that passed, or else 0 or 1."""

    passed: bool
    score: float
    feedback: str
    checks: tuple[Check, ...]

    def __init__(self, passed: bool, score: float | None = None, feedback: str = "", checks: Iterable[Check] = ()):
        checks = tuple(checks)
        if score is None:
            score = sum(check.passed for check in checks) / len(checks) if checks else bool(passed)
        if isinstance(score, str) or not 0 <= score <= 1:
            raise InputError(f"a score must be from 0 to 1, not {score!r}; scale a number, and pass text as feedback=")
        feedback = as_text(feedback) or "\n".join(check.feedback or check.name for check in checks if not check.passed)
        vars(self).update(passed=bool(passed), score=float(score), feedback=feedback, checks=checks)


@dataclass(frozen=True)
class Reflection:
    """Advice for the next attempt, which revises the last output or starts afresh. `source` says who gave it."""

    text: str
    _: KW_ONLY
    revise: bool = True
    source: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Lesson:
    """Advice kept from an earlier run."""

    text: str
    id: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Brief:
    """What an actor is told. `str(brief)` is a finished prompt. `last_output` and `feedback` are set when revising."""

    task: Task
    _: KW_ONLY
    attempt: int = 1
    lessons: tuple[Lesson, ...] = ()
    reflections: tuple[str, ...] = ()
    last_output: str | None = None
    feedback: str | None = None

    @classmethod
    def after(cls, task: Task, trials: Sequence[Trial], window: int, lessons: Iterable[Lesson] = ()) -> Brief:
        """The brief for the attempt that follows `trials`."""
        notes = reflections_of(trials)
        last = trials[-1] if trials and trials[-1].reflection and trials[-1].reflection.revise else None
        return cls(
            task,
            attempt=len(trials) + 1,
            lessons=tuple(Lesson(lesson.text, lesson.id) for lesson in lessons),
            reflections=tuple(notes[max(len(notes) - window, 0) :]),
            last_output=last.attempt.text if last else None,
            feedback=last.verdict.feedback if last else None,
        )

    def draft(self, template: str | None = None) -> Draft:
        parts = {
            "lessons": bullets(lesson.text for lesson in self.lessons),
            "task": self.task.prompt,
            "last_output": clip(self.last_output or "", _OUTPUT),
            "feedback": clip(self.feedback or "", _FEEDBACK),
            "reflections": bullets(note for note in self.reflections if note != self.feedback),
            "attempt": str(self.attempt) if self.reflections or self.last_output is not None else "",
        }
        return Draft(template or brief_template(), parts)

    def __str__(self) -> str:
        return self.draft().render()


@dataclass(frozen=True)
class Trial:
    """One turn of the loop. `seconds` covers the attempt and its evaluation."""

    brief: Brief
    attempt: Attempt
    verdict: Verdict
    reflection: Reflection | None = None
    seconds: float = 0.0

    @property
    def task(self) -> Task:
        return self.brief.task


def snapshot(output: Any) -> Any:
    """An output as it is now: an actor may go on changing a list or a dict that it has returned."""
    with suppress(Exception):  # what it holds may not be copyable
        return copy.deepcopy(output) if isinstance(output, list | dict | set) else output
    return output


def brief_template() -> str:
    return beside(__file__, "brief.txt")


def reflections_of(trials: Iterable[Trial]) -> list[str]:
    return [trial.reflection.text for trial in trials if trial.reflection and trial.reflection.text]


def bullets(notes: Iterable[str]) -> str:
    """A list for a prompt, with each note once and bounded in size."""
    return "\n".join("- " + clip(note, _NOTE).replace("\n", "\n  ") for note in dict.fromkeys(notes))
