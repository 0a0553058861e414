"""The values that pass between the parts of a loop."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from reflexion.core import conversation
from reflexion.core.conversation import Message
from reflexion.core.errors import AttemptFailed, InputError
from reflexion.core.images import Image, ImageLike, load_all
from reflexion.core.limits import NESTING, TooDeep, require_shallow, require_shallow_text, require_task_size
from reflexion.core.templates import Draft, read_prompt
from reflexion.core.text import as_text, clip, plain, shorten

# How many characters of each kind of data a brief shows.
_OUTPUT = 24_000
_FEEDBACK = 4_000
_NOTE = 2_000
_ACTION = 200
_STANDS_ALONE = 30  # bytes from which a message is taken to make sense without those before it
_BARE = "Add no remarks, and put no quotation marks around it."
_REVISE = f"Give the whole answer again, corrected. {_BARE}"
_AFRESH = f"Give a whole new answer that follows the notes. {_BARE}"
OBSERVATION = 6000  # characters of a tool's result that are kept
FROM_MEMORY = "from memory"  # the kind of the step that stands for an answer which no agent gave
LANGUAGE = "language"  # the kind of the step that keeps what a reply called its answer's language


@dataclass(frozen=True, init=False)
class Task:
    """What to do. Only evaluators see `target`: every other part gets the task without it.

    `messages` is a conversation in OpenAI's form, and `prompt` is then the user's last message. If both are given, the
    prompt goes on with the conversation.
    """

    prompt: str
    id: str | None = None
    user: str | None = None
    tags: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    target: Any = field(default=None, repr=False)
    images: tuple[Image, ...] = ()
    messages: tuple[Message, ...] = ()

    def __init__(
        self,
        prompt: str = "",
        *,
        id: str | int | None = None,
        user: str | int | None = None,
        tags: Iterable[str] = (),
        metadata: Mapping[str, Any] | None = None,
        target: Any = None,
        images: ImageLike | Sequence[ImageLike] = (),
        messages: Sequence[Message] = (),
    ) -> None:
        if not isinstance(prompt, str):
            raise InputError(f"a task is text or a Task, not {type(prompt).__name__}")
        pictures: list[bytes] = []
        if messages:
            messages, pictures = conversation.split_off_images(messages)
            messages = _continued(messages, prompt)
            prompt = conversation.last_request(messages)
        if not prompt.strip():
            raise InputError("the task is empty; say what the agent should do")
        id = _text_or_none(id)
        user = _text_or_none(user)
        if user is not None and (user == "*" or not user.isprintable()):
            raise InputError(f"{user!r} cannot be a run's user; shared lessons are added on purpose, by hand")
        if isinstance(tags, str):
            tags = (tags,)
        else:
            tags = tuple(map(str, tags))
        require_task_size(messages or prompt, id, user, tags, metadata, target)
        if isinstance(images, Sequence) and not isinstance(images, str | bytes):
            sources = images
        else:
            sources = [images]
        vars(self).update(prompt=prompt, id=id, user=user, tags=tags, metadata=metadata or {}, target=target)
        vars(self).update(images=load_all([*sources, *pictures]), messages=tuple(messages or ()))

    @property
    def text(self) -> str:
        """The whole task as one text: the prompt, or the conversation with its system message."""
        if not self.messages:
            return self.prompt
        turns = conversation.transcript(conversation.turns_of(self.messages))
        return f"{conversation.system_of(self.messages)}\n\n{turns}".strip()

    @property
    def question(self) -> str:
        """What memory knows the task by. A message such as "And on Sunday?" needs the exchange before it."""
        said = [turn for turn in conversation.turns_of(self.messages) if not conversation.uses_tools(turn)]
        if len(said) < 2 or len(self.prompt.encode(errors="replace")) >= _STANDS_ALONE:
            return self.prompt
        return conversation.transcript([{**turn, "content": clip(turn["content"], 300)} for turn in said[-3:]])

    @property
    def is_text_only(self) -> bool:
        return not self.images and not any(message.get("attachments") for message in self.messages)

    def __str__(self) -> str:
        return self.prompt


def _continued(messages: tuple[Message, ...], prompt: str) -> tuple[Message, ...]:
    """Return the conversation with `prompt` as the user's last message, unless it is that already."""
    said = [message for message in conversation.turns_of(messages) if not conversation.uses_tools(message)]
    if not prompt or (said and said[-1]["role"] == "user" and said[-1]["content"] == prompt):
        return messages
    return (*messages, {"role": "user", "content": prompt})


def _text_or_none(value: str | int | None) -> str | None:
    if value is None:
        return None
    return str(value).strip() or None


@dataclass(frozen=True)
class Step:
    """Something that an actor did on its way, such as a `thought`, an `action` or an `observation`.

    `name` is the tool of an action, the worker of a `delegation`, or the id of a `source`.
    """

    kind: str
    text: str
    name: str = ""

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

    @property
    def actions(self) -> tuple[Step, ...]:
        """The steps in which a tool, a worker or an environment was asked to do something."""
        return tuple(step for step in self.steps if step.kind in ("action", "delegation"))

    @property
    def is_from_memory(self) -> bool:
        """Whether the output was taken from examples, and the agent was never asked."""
        return any(step.kind == FROM_MEMORY for step in self.steps)

    @property
    def language(self) -> str:
        """The output's language, if the reply had to name it, or else empty."""
        return next((step.text for step in reversed(self.steps) if step.kind == LANGUAGE), "")


@dataclass(frozen=True)
class Episode:
    """One play of an environment: the actions taken, the sum of their rewards, and the last observation."""

    actions: tuple[str, ...]
    reward: float
    done: bool
    observation: str


@dataclass(frozen=True)
class Check:
    """One of the things that an evaluator looked at.

    `rule` is what was broken, in words that hold for any answer or as a code such as E722. `path` is the field or the
    file, and `found` what stood there. A failure with a `rule` becomes a lesson without a model.
    """

    name: str
    passed: bool
    feedback: str = ""
    _: KW_ONLY
    rule: str = ""
    path: str = ""
    found: str = ""

    def __post_init__(self) -> None:
        for name in ("rule", "path", "found"):
            object.__setattr__(self, name, as_text(getattr(self, name)))

    @property
    def message(self) -> str:
        """The text that is shown when this check fails."""
        return self.feedback or self.rule or self.name


@dataclass(frozen=True, init=False)
class Verdict:
    """An evaluator's finding. `score` is from 0 to 1: by default the share of `checks` that passed, or else 0 or 1.

    `self_checked` marks a finding by checks that the model wrote for itself, which verify nothing.
    """

    passed: bool
    score: float
    feedback: str
    checks: tuple[Check, ...]
    self_checked: bool

    def __init__(
        self,
        passed: bool,
        score: float | None = None,
        feedback: str = "",
        checks: Iterable[Check] = (),
        *,
        self_checked: bool = False,
    ) -> None:
        checks = tuple(checks)
        if score is None:
            if checks:
                score = sum(check.passed for check in checks) / len(checks)
            else:
                score = bool(passed)
        if isinstance(score, str) or not 0 <= score <= 1:
            raise InputError(f"a score must be from 0 to 1, not {score!r}; scale a number, and pass text as feedback=")
        feedback = as_text(feedback) or "\n".join(check.message for check in checks if not check.passed)
        vars(self).update(
            passed=bool(passed), score=float(score), feedback=feedback, checks=checks, self_checked=self_checked
        )

    @property
    def failed_checks(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]


@dataclass(frozen=True)
class Reflection:
    """Advice for the next attempt, which revises the last output or starts afresh.

    `source` is who gave it, `move` is the move that `Auto` chose, and `why` is the reason. The actor sees none of them.
    """

    text: str
    _: KW_ONLY
    revise: bool = True
    source: str = ""
    why: str = ""
    move: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Lesson:
    """Advice kept from an earlier run. In a result's `lessons`, `attempt` is the first that was shown it."""

    text: str
    id: str = ""
    attempt: int | None = field(default=None, compare=False, kw_only=True)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Example:
    """An earlier task, with an answer that a label, a check or a person confirmed.

    If it is a `correction`, a person wrote the answer in place of a wrong one.
    """

    prompt: str
    answer: str
    id: str = ""
    correction: bool = field(default=False, kw_only=True)

    def bare(self) -> Example:
        """Return the example without what a store adds to it."""
        return Example(self.prompt, self.answer, self.id, correction=self.correction)


@dataclass(frozen=True)
class Brief:
    """What an actor is told. `str(brief)` is a finished prompt. `last_output` and `feedback` are set when revising.

    `last_actions` are those of the attempt that was last reflected on. Of the `examples`, the most alike comes last.
    """

    task: Task
    _: KW_ONLY
    attempt: int = 1
    lessons: tuple[Lesson, ...] = ()
    examples: tuple[Example, ...] = ()
    reflections: tuple[str, ...] = ()
    last_output: str | None = None
    feedback: str | None = None
    last_actions: tuple[str, ...] = ()

    @classmethod
    def after(
        cls, task: Task, trials: Sequence[Trial], window: int, recalled: Iterable[Lesson | Example] = ()
    ) -> Brief:
        """Return the brief for the attempt after `trials`. After a plain retry it has no notes, like the first."""
        recalled = tuple(recalled)
        notes = []
        last_actions: tuple[str, ...] = ()
        last_output = None
        feedback = None
        if trials and not trials[-1].is_retried_plainly:
            last = trials[-1]
            notes = _notes_on(trials)
            last_actions = tuple(shorten(step.text, _ACTION) for step in last.attempt.actions)
            if last.reflection and last.reflection.revise:
                last_output = last.attempt.text
                feedback = last.verdict.feedback
        return cls(
            task,
            attempt=len(trials) + 1,
            lessons=tuple(Lesson(one.text, one.id) for one in recalled if not isinstance(one, Example)),
            examples=tuple(one.bare() for one in recalled if isinstance(one, Example)),
            reflections=tuple(notes[max(len(notes) - window, 0) :]),
            last_output=last_output,
            feedback=feedback,
            last_actions=last_actions,
        )

    def draft(self, template: str | None = None) -> Draft:
        """Return the prompt as a `Draft`, which can be cut to fit a model's window."""
        parts = {
            "lessons": bullets(lesson.text for lesson in self.lessons),
            "examples": "\n\n".join(f"Task: {one.prompt}\nAnswer: {one.answer}" for one in self.examples),
            "task": self.task.text,
            "last_actions": clip("\n".join(self.last_actions), _NOTE),
            "last_output": clip(self.last_output or "", _OUTPUT),
            "feedback": clip(self.feedback or "", _FEEDBACK),
            "reflections": bullets(note for note in self.reflections if note != self.feedback),
            "attempt": str(self.attempt) if self._again else "",
            "again": self._again,
        }
        return Draft(template or brief_template(), parts)

    @property
    def _again(self) -> str:
        if self.last_output is not None:
            return _REVISE
        if self.reflections:
            return _AFRESH
        return ""

    def __str__(self) -> str:
        return self.draft().render()


@dataclass(frozen=True)
class Trial:
    """One turn of the loop. `seconds` covers the attempt and its evaluation.

    If it was `overruled`, the verdict is that of a person who took back the check's pass.
    """

    brief: Brief
    attempt: Attempt
    verdict: Verdict
    reflection: Reflection | None = None
    seconds: float = 0.0
    overruled: bool = False

    @property
    def task(self) -> Task:
        return self.brief.task

    @property
    def is_retried_plainly(self) -> bool:
        """Whether the next attempt gets neither advice nor this output to revise."""
        return not self.reflection or not (self.reflection.text or self.reflection.revise)


def snapshot(output: Any) -> Any:
    """Return a copy of an output, since an actor may go on changing a list or a dict that it has returned.

    An output that is nested too deeply to be recorded or checked fails the attempt.
    """
    try:
        if isinstance(output, str):
            require_shallow_text(output, "the output")
        else:
            require_shallow(output, "the output")
    except TooDeep:
        raise AttemptFailed(f"The output is nested deeper than the limit of {NESTING} levels. Flatten it.") from None
    if isinstance(output, list | dict | set):
        with suppress(Exception):  # what it holds may not be copyable
            return copy.deepcopy(output)
    return output


def brief_template() -> str:
    # The template starts with what changes least, so that a prompt cache can reuse its start for the next attempt.
    return read_prompt(__file__, "brief.txt")


def reflections_of(trials: Iterable[Trial]) -> list[str]:
    return [trial.reflection.text for trial in trials if trial.reflection and trial.reflection.text]


def _notes_on(trials: Sequence[Trial]) -> list[str]:
    """Return the reflections. An earlier attempt without one gives its feedback, which would otherwise be lost."""
    notes = []
    for trial in trials:
        if trial.reflection and trial.reflection.text:
            notes.append(trial.reflection.text)
        elif trial is not trials[-1] and trial.verdict.feedback.strip():
            notes.append(trial.verdict.feedback)
    return notes


def bullets(notes: Iterable[str]) -> str:
    """Format notes as a list for a prompt, with each note once and bounded in size."""
    return "\n".join("- " + clip(note, _NOTE).replace("\n", "\n  ") for note in dict.fromkeys(notes))


def action_step(name: str, arguments: Any, kind: str = "action") -> Step:
    """Return the step for a tool call, in the same form for every agent: `search(query="lamps")`."""
    if isinstance(arguments, Mapping):
        arguments = ", ".join(f"{key}={json.dumps(plain(one), ensure_ascii=False)}" for key, one in arguments.items())
    return Step(kind, f"{name}({as_text(arguments)})", name)
