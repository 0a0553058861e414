"""What a background run needs in order to be resumed: its task, its events, and people's pending verdicts."""

import json
from dataclasses import dataclass, field
from typing import Any

from reflexion.core import events
from reflexion.core.errors import Conflict, InputError
from reflexion.core.result import Result, result_of
from reflexion.core.text import plural
from reflexion.core.values import Reflection, Task, Verdict
from reflexion.journal import verbatim


@dataclass
class SavedRun:
    """A background run's task and events, verbatim.

    `since` is the number of events before a person last sent the run back; its limits count from there. An
    `interactive` run stays open to feedback even after it has passed.
    """

    task: Task
    history: list[events.Event] = field(default_factory=list)
    since: int = 1
    interactive: bool = False

    @property
    def result(self) -> Result:
        return result_of(self.history)

    @property
    def shown(self) -> int:
        """The attempt that feedback refers to by default.

        That is the one that waits for a grade, or else the one that was returned as the answer, or else the best.
        """
        result = self.result
        if not result.waiting:
            for position, event in enumerate(self.history):
                if isinstance(event, events.Ended) and event.stop_code == "check_pending":
                    return result_of(self.history[: position + 1]).attempt
        return result.attempt

    def dump(self) -> str:
        """Return this as JSON, without the events, which have rows of their own."""
        return json.dumps({"task": verbatim.pack_task(self.task), "since": self.since, "interactive": self.interactive})

    @classmethod
    def load(cls, text: str) -> "SavedRun":
        data: dict[str, Any] = json.loads(text)
        return cls(verbatim.unpack_task(data["task"]), [], data["since"], data["interactive"])


@dataclass(frozen=True)
class PendingVerdict:
    """A person's verdict that is not yet applied to its run. `attempt` 0 means no attempt, and asks for a retry."""

    attempt: int
    verdict: Verdict

    @classmethod
    def on(cls, result: Result, attempt: int, verdict: Verdict) -> "PendingVerdict":
        """Make a verdict on an attempt of `result`, and refuse one that does not fit the state of the run."""
        made = len(result.trials) + bool(result.unjudged)
        if not 0 <= attempt <= made:
            raise InputError(f"run {result.run_id} has {plural(made, 'attempt')}, and no attempt {attempt}")
        if not attempt and (verdict.passed or verdict.feedback or result.passed):
            raise Conflict(f"run {result.run_id} has no output to judge; wait for one, or try again without a comment")
        if verdict.passed and attempt <= len(result.trials) and result.trials[attempt - 1].attempt.output is None:
            raise Conflict(f"attempt {attempt} of run {result.run_id} gave no output, so there is none to accept")
        is_superseded = result.waiting and result.stop_code != "check_pending" and 0 < attempt <= len(result.trials)
        if is_superseded and not verdict.passed and not result.passed:
            heard = result.trials[attempt - 1].verdict.feedback
            if verdict.feedback not in ("", heard):
                raise Conflict(f"attempt {attempt} of run {result.run_id} has its grade already; judge the next one")
        return cls(attempt, verdict)

    def applied_to(self, result: Result) -> list[events.Event]:
        """Return the events that apply this to an ended run: as a grade, to overrule the check, or as a hint."""
        verdict = self.verdict
        trials = result.trials
        news: list[events.Event] = [events.Reopened()]
        if self.attempt > len(trials):
            if result.unjudged:
                news.append(events.Judged(verdict))
        elif self.attempt and (verdict.passed or result.passed):
            news = [events.Reopened(verdict, self.attempt)]
        elif result.waiting:
            return news  # this verdict was applied before, and a later output waits for its own grade
        if verdict.feedback and not verdict.passed and (trials or result.unjudged):
            others_pass = any(trial.verdict.passed for trial in trials if trial.brief.attempt != self.attempt)
            if not others_pass:
                news.append(events.Reflected(Reflection(verdict.feedback, source="person")))
        return news
