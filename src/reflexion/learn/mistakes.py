"""Mistakes to draw rules from: those in a log, and those that the agent makes on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.core.text import clip
from reflexion.learn.row_runner import RowRunner
from reflexion.learn.rows import TrainingRow
from reflexion.redact import Redactor

MOST_PROBES = 40  # labelled rows that are tried in order to find mistakes
# The most characters of each part that the writer is shown.
_TASK = 800
_ANSWER = 500


@dataclass(frozen=True)
class Mistake:
    """A wrong answer to a task, with the right one if known. `said` is a person's comment or a check's feedback."""

    prompt: str
    rejected: str
    accepted: str = ""
    said: str = ""

    def told(self, redact: Redactor) -> str:
        """Return the mistake as redacted text for the writer's prompt."""
        parts = {
            "Task": clip(redact(self.prompt), _TASK),
            "Wrong answer": clip(redact(self.rejected), _ANSWER),
            "Comment": clip(redact(self.said), _ANSWER),
            "Right answer": clip(redact(self.accepted), _ANSWER),
        }
        return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)


def logged(rows: Sequence[TrainingRow]) -> list[Mistake]:
    """Return the mistakes that the rows record. Those with a comment come first, since they say the most."""
    telling = [row for row in rows if row.comment or (row.rejected and row.answer)]
    telling.sort(key=lambda row: not row.comment)
    return [Mistake(row.task.prompt, row.rejected, row.answer, row.comment) for row in telling]


def by_probing(runner: RowRunner, rows: Sequence[TrainingRow], wanted: int, share: float) -> list[Mistake]:
    """Find mistakes by trying labelled rows without a playbook, until there are `wanted` or `share` is spent."""
    found: list[Mistake] = []
    for some in runner.rounds(rows[:MOST_PROBES], "finding mistakes"):
        if len(found) >= wanted:
            break
        outcomes = runner.run(some, lambda row: [], share=share)
        for row in some:
            outcome = outcomes.get(row.task.id)
            if outcome and not outcome.passed:
                found.append(Mistake(row.task.prompt, outcome.rejected, row.answer))
    return found[: max(wanted, 0)]


def by_solving(
    runner: RowRunner, rows: Sequence[TrainingRow], share: float
) -> tuple[list[tuple[TrainingRow, str]], list[Mistake]]:
    """Let the agent solve unlabelled rows against the check. Return (row, answer) pairs, and the mistakes it fixed."""
    solved = []
    found = []
    for some in runner.rounds(rows, "solving tasks"):
        outcomes = runner.run(some, lambda row: [], retry=True, share=share)
        for row in some:
            outcome = outcomes.get(row.task.id)
            if outcome and outcome.passed:
                solved.append((row, outcome.text))
                if outcome.rejected:
                    found.append(Mistake(row.task.prompt, outcome.rejected, outcome.text, outcome.feedback))
    return solved, found
