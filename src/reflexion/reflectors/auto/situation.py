"""Where a run stands after a failure. Moves are only compared with others made in the same situation."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.core.result import Result
from reflexion.core.stop import times_seen
from reflexion.core.text import shorten
from reflexion.core.values import Attempt, Trial
from reflexion.parsing.feedback.answers import Answers
from reflexion.parsing.feedback.complaints import complaints_in
from reflexion.parsing.replies import defines_something
from reflexion.parsing.replies.data import is_json

FIRST = "first failure"
PROGRESS = "progress"
STUCK = "no progress"
STAGES = (FIRST, PROGRESS, STUCK)


@dataclass(frozen=True)
class Situation:
    model: str
    kind: str
    stage: str


def situation_of(run: Result, critic: str | None) -> Situation:
    """Describe the run by its models, its kind of task and its progress.

    The kind of task is the form of the output, whether the check gives feedback, the tags and the instructions.
    """
    model = run.models.get("actor", "your agent")
    kind = [_form(run.best.attempt if run.best else Attempt(None))]
    if not run.trials[-1].verdict.feedback.strip():
        kind.append("no feedback")
    if run.task.tags:
        kind.append(f"tags {' '.join(sorted(run.task.tags))}")
    if run.instructions:
        kind.append(f'"{shorten(run.instructions, 200)}"')
    if len(run.trials) == 1:
        stage = FIRST
    elif made_progress(run.trials):
        stage = PROGRESS
    else:
        stage = STUCK
    if critic not in (None, model):
        model = f"{model}, critic {critic}"
    return Situation(model, ", ".join(kind), stage)


def made_progress(trials: Sequence[Trial]) -> bool:
    """Whether the last attempt has the best score so far or, at an equal one, is rid of a complaint for good."""
    *earlier, last = trials
    if times_seen(trials) > 1:
        return False
    best = max(trial.verdict.score for trial in earlier)
    if last.verdict.score != best:
        return last.verdict.score > best
    now = _complaints(last)
    before = _complaints(earlier[-1])
    returned = any((now - before) & _complaints(trial) for trial in earlier[:-1])
    return bool(before - now) and len(now) <= len(before) and not returned


def _complaints(trial: Trial) -> set[str]:
    """Return the complaints without their values, so that another wrong number is the same complaint."""
    answers = Answers(trial.task.prompt, trial.attempt.text)
    return {complaint.shape for complaint in complaints_in(trial.verdict, answers)}


def _form(attempt: Attempt) -> str:
    if attempt.actions:
        return "actions"
    text = attempt.text
    if text[:1] in ("{", "[") and is_json(text):
        return "JSON"
    if defines_something(text):
        return "Python"
    return "text"
