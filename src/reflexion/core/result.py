"""The outcome of a run, and how it is built up from the run's events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from reflexion.core import events
from reflexion.core.budget import NOTHING, Usage
from reflexion.core.errors import StopCode
from reflexion.core.text import plain, plural
from reflexion.core.values import Attempt, Brief, Lesson, Step, Task, Trial, bullets, reflections_of

UNCHECKED = "unchecked"  # the stop reason of a run that answered, and has no check
_WHY = {
    "attempts": "no attempts are left",
    "stalled": "the attempts stopped changing or improving",
    "budget": "the budget is used up",
    "guardrail": "a guardrail stopped the run",
    "gave_up": "the reflector gave up",
    "error": "an error ended the run",
    "interrupted": "the run was interrupted",
    "rejected": "a person rejected the answer",
    "abandoned": "no one took the run up again",
    "unfinished": "the run is still going, or was killed",
}


@dataclass(frozen=True)
class NotLearned:
    """Why a fix left no lesson, with the rule that was refused."""

    reason: str
    text: str = ""

    def __str__(self) -> str:
        if self.text:
            return f"{self.text} ({self.reason})"
        return self.reason


@dataclass(frozen=True)
class Result:
    """How a run went. `passed`, `output` and `score` are those of the best attempt, which need not be the last.

    `unjudged` is an attempt that has no verdict. While the run is `waiting` for one, or if it is not `checked`,
    `output` is that attempt's.
    """

    run_id: str
    task: Task
    stop_reason: str = "unfinished"
    detail: str = ""
    trials: tuple[Trial, ...] = ()
    usage: Mapping[str, Usage] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    instructions: str = ""
    models: Mapping[str, str] = field(default_factory=dict)
    learned: tuple[Lesson, ...] = ()
    parent_id: str | None = None
    unjudged: Attempt | None = None
    not_learned: tuple[NotLearned, ...] = ()
    check: str = ""
    project: str = ""
    checked: bool = True
    has_target: bool = False
    example_id: str | None = None
    stop_code: StopCode = ""

    @property
    def waiting(self) -> bool:
        """Whether the run is paused, and will be resumed later."""
        return self.stop_reason == "waiting"

    @property
    def unchecked(self) -> bool:
        """Whether the run gave its answer, and has no check to judge it."""
        return self.stop_reason == UNCHECKED

    @property
    def attempt(self) -> int:
        """The number of the attempt that `output` is from, or 0."""
        if self._answers_without_a_verdict:
            return len(self.trials) + 1
        if self.best:
            return self.best.brief.attempt
        return 0

    @property
    def best(self) -> Trial | None:
        """The trial that passed, or else the first with the highest score. One with an output beats one without."""

        def rank(trial: Trial) -> tuple[bool, float, bool]:
            return trial.verdict.passed, trial.verdict.score, trial.attempt.output is not None

        return max(self.trials, key=rank, default=None)

    @property
    def passed(self) -> bool:
        return any(trial.verdict.passed for trial in self.trials)

    @property
    def self_checked(self) -> bool:
        """Whether the verdict rests on checks that the model wrote for itself."""
        return bool(self.best and self.best.verdict.self_checked)

    @property
    def output(self) -> Any:
        return self._answer.output

    @property
    def source(self) -> Literal["agent", "memory"]:
        """Where `output` came from."""
        if self._answer.is_from_memory:
            return "memory"
        return "agent"

    @property
    def _answers_without_a_verdict(self) -> bool:
        return self.unjudged is not None and (self.waiting or self.unchecked)

    @property
    def _answer(self) -> Attempt:
        if self.unjudged and self._answers_without_a_verdict:
            return self.unjudged
        if self.best:
            return self.best.attempt
        return Attempt(None)

    @property
    def score(self) -> float:
        if self.best:
            return self.best.verdict.score
        return 0.0

    @property
    def reflections(self) -> list[str]:
        return reflections_of(self.trials)

    @property
    def lessons(self) -> list[Lesson]:
        """The lessons that were shown, each with the first `attempt` that got it."""
        shown: dict[str, Lesson] = {}
        for trial in self.trials:
            for lesson in trial.brief.lessons:
                shown.setdefault(lesson.id or lesson.text, replace(lesson, attempt=trial.brief.attempt))
        return list(shown.values())

    @property
    def spent(self) -> Usage:
        """The usage of all roles together."""
        return sum(self.usage.values(), NOTHING)

    @property
    def summary(self) -> str:
        """One sentence on how the run ended."""
        origin = ""
        if self.source == "memory":
            origin = ", from memory"
        if self.unchecked:
            return f"Answered with no check{origin}."
        if self.passed and self.self_checked:
            return f"Passed at attempt {self.attempt}{origin}: self-checked, not verified."
        if self.passed:
            return f"Passed at attempt {self.attempt}{origin}."
        if self.waiting and self.unjudged:
            return f"Waiting for a verdict on attempt {len(self.trials) + 1}."
        if self.waiting:
            return f"Waiting for attempt {len(self.trials) + 1}."
        why = _WHY.get(self.stop_reason, self.stop_reason)
        if self.detail:
            why += f" ({self.detail})"
        return f"Not passed after {plural(len(self.trials), 'attempt')}: {why}."

    @property
    def escalation(self) -> str | None:
        """What a person needs to take over a run that did not pass; None after a pass, or with no verdict."""
        if self.passed or self.waiting or self.unchecked:
            return None
        sections = {"Task": self.task.text}
        best = self.best
        if best:
            sections[f"Best output (attempt {best.brief.attempt}, score {self.score:.2f})"] = best.attempt.text
            sections["What still fails"] = best.verdict.feedback or "The check gave no reason."
            sections["Reflections"] = bullets(self.reflections)
        return "\n\n".join([self.summary, *(f"{title}:\n{text}" for title, text in sections.items() if text)])

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON values, as `--json` prints it."""
        return {name: plain(getattr(self, name)) for name in _JSON_FIELDS}


_JSON_FIELDS = (
    *("passed", "output", "score", "attempt", "stop_reason", "detail", "reflections", "lessons", "escalation"),
    *("warnings", "self_checked", "learned", "usage", "spent", "models", "seconds", "run_id", "parent_id", "trials"),
    *("not_learned", "source", "example_id"),
)


class Progress:
    """Folds a run's events into its `Result`. The loop, the journal and the display all read a run this way."""

    def __init__(self, started: events.Started) -> None:
        self.result = Result(
            started.run_id,
            started.task,
            instructions=started.instructions,
            parent_id=started.parent_id,
            check=started.check,
            project=started.project,
            checked=started.checked,
            has_target=started.has_target,
        )
        self.steps: list[Step] = []
        self.memory_calls: list[events.Call] = []
        self._started_at = started.at
        self._briefed_at = started.at
        self.brief = Brief(started.task)

    @classmethod
    def of(cls, history: Sequence[events.Event]) -> "Progress":
        assert isinstance(history[0], events.Started)
        progress = cls(history[0])
        for event in history[1:]:
            progress.add(event)
        return progress

    def add(self, event: events.Event) -> None:
        result = self.result
        change: dict[str, Any] = {}
        match event:
            case events.Briefed(brief):
                self.brief = brief
                self._briefed_at = event.at
                self.steps = []
                change = {"unjudged": None}
            case events.Stepped(step):
                self.steps.append(step)
            case events.Acted(output):
                change = {"unjudged": Attempt(output, tuple(self.steps))}
            case events.Judged(verdict):
                attempt = Attempt(result.unjudged.output if result.unjudged else None, tuple(self.steps))
                trial = Trial(self.brief, attempt, verdict, seconds=event.at - self._briefed_at)
                change = {"trials": (*result.trials, trial), "unjudged": None}
            case events.Reflected(reflection):
                change = {"trials": (*result.trials[:-1], replace(result.trials[-1], reflection=reflection))}
            case events.Charged(role, usage, call):
                change = {"usage": {**result.usage, role: result.usage.get(role, NOTHING) + usage}}
                if call:
                    change["models"] = {**result.models, role: call.model}
                    if role == "memory":
                        self.memory_calls.append(call)
            case events.Learned(lesson):
                change = {"learned": (*result.learned, lesson)}
            case events.Kept(example_id):
                change = {"example_id": example_id}
            case events.NotLearned(reason, text):
                change = {"not_learned": (*result.not_learned, NotLearned(reason, text))}
            case events.Warned(message):
                change = {"warnings": (*result.warnings, message)}
            case events.Ended(stop_reason, detail, stop_code):
                change = {"stop_reason": stop_reason, "detail": detail, "stop_code": stop_code}
            case events.Reopened():
                change = self._reopen(event)
        self.result = replace(result, seconds=event.at - self._started_at, **change)

    def _reopen(self, event: events.Reopened) -> dict[str, Any]:
        result = self.result
        trials = list(result.trials)
        if not result.waiting:  # the time since the run ended does not count towards its duration
            self._started_at = event.at - result.seconds
        if event.verdict:
            trial = trials[event.attempt - 1]
            overruled = (trial.verdict.passed or trial.overruled) and not event.verdict.passed
            trials[event.attempt - 1] = replace(trial, verdict=event.verdict, overruled=overruled)
        unjudged = None if event.verdict and event.verdict.passed else result.unjudged
        return {
            "stop_reason": "unfinished",
            "detail": "",
            "stop_code": "",
            "trials": tuple(trials),
            "unjudged": unjudged,
        }


def result_of(history: Sequence[events.Event]) -> Result:
    """Return the result of a run whose events so far are `history`."""
    return Progress.of(history).result
