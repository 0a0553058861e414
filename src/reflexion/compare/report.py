"""The outcome of a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from reflexion.compare.advice import advise
from reflexion.compare.arm_runs import ArmRun, Unit, spent_in_all
from reflexion.compare.arms import LESSONS, ONCE, RETRY
from reflexion.compare.difference import Difference, at_equal_spend, depth
from reflexion.compare.figures import Arm, Gain, figures_of
from reflexion.core.budget import Usage
from reflexion.core.text import aligned, harmless, joined, plain, plural, shorten
from reflexion.figures.intervals import rate


@dataclass(frozen=True, kw_only=True)
class Report:
    """The outcome of a comparison: `arms` has the figures, and `summary` the advice.

    `paid` is the real bill, in which shared attempts count once. `unit` is what was held equal between the arms.
    `stopped` says why the comparison ended early, if it did. `about` maps headings to free text that the report shows.
    `courses` holds each run, by task and arm. With a grader, `check` counts the distinct outputs by the check's verdict
    and the grader's.
    """

    planned: int
    attempts: int
    unit: Unit
    paid: Usage
    stopped: str = ""
    about: Mapping[str, str] = field(default_factory=dict)
    names: Sequence[str] = field(repr=False)
    has_a_playbook: bool = field(default=False, repr=False)
    courses: Mapping[str, Mapping[str, ArmRun]] = field(repr=False)
    check: Mapping[str, int] | None = None
    warnings: Mapping[str, int] = field(default_factory=dict)

    @property
    def tasks(self) -> int:
        return len(self.courses)

    @cached_property
    def arms(self) -> dict[str, Arm]:
        gains = {name: Gain(one.share, *one.interval(), one.spend) for name, one in self._differences.items()}
        return {name: figures_of(name, self._of(name), self.attempts, gains.get(name)) for name in self.names}

    @property
    def all_errors(self) -> bool:
        return bool(self.tasks) and all(arm.errors == self.tasks for arm in self.arms.values())

    @property
    def recommended(self) -> str | None:
        """The arm to use, or None if the sample cannot tell."""
        return self._advice[0]

    @property
    def summary(self) -> str:
        """A sentence or two that recommend an arm, or say that the sample cannot tell."""
        return self._advice[1]

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the figures."""
        return list(self._notes())

    def table(self) -> list[list[str]]:
        """The figures as text, with the headings first."""
        has_money = any(arm.cost for arm in self.arms.values())
        rows = [
            {
                "Arm": arm.name,
                "Solved": rate(arm.solved, self.tasks),
                "First try": f"{arm.first_try:,}",
                "Errors": f"{arm.errors:,}",
                "Tokens/solved": f"{arm.tokens_per_solved:,.0f}" if arm.tokens_per_solved else "-",
                "$/solved": _dollars(arm.cost_per_solved),
                "Against retry": str(arm.gain or "-"),
            }
            for arm in self.arms.values()
        ]
        unused = {"$/solved": not has_money, "Errors": not any(arm.errors for arm in self.arms.values())}
        headings = [heading for heading in rows[0] if not unused.get(heading)]
        return [headings, *([row[heading] for heading in headings] for row in rows)]

    def __str__(self) -> str:
        return harmless("\n".join([*aligned(self.table()), "", *self.notes, "", self.summary]))

    def to_dict(self) -> dict[str, Any]:
        """The report in JSON's types, as `--json` prints it."""
        fields = {name: plain(getattr(self, name)) for name in _JSON_FIELDS}
        by_task = [
            {"id": task, "arms": {name: self._ending(arm_run) for name, arm_run in courses.items()}}
            for task, courses in self.courses.items()
        ]
        return fields | {"arms": plain(list(self.arms.values())), "by_task": by_task}

    def to_html(self) -> str:
        """One page with plots, which needs no other file and runs no script."""
        from reflexion.compare.page import page

        return page(self)

    def _of(self, name: str) -> list[ArmRun]:
        return [courses[name] for courses in self.courses.values()]

    def _spend(self, name: str) -> float:
        return spent_in_all(self._of(name), self.unit) / self.tasks

    def _ending(self, arm_run: ArmRun) -> dict[str, Any]:
        attempts = min(len(arm_run.solved), self.attempts)
        ending = {
            "solved": arm_run.solved_by(attempts),
            "attempts": attempts,
            "tokens": arm_run.spent_by(attempts).tokens,
        }
        return ending | {"error": arm_run.error if attempts == len(arm_run.solved) and arm_run.error else None}

    @cached_property
    def _differences(self) -> dict[str, Difference]:
        rivals = [name for name in self.names if name not in (ONCE, RETRY) and self.tasks]
        return {name: at_equal_spend(self._of(name), self._of(RETRY), self.unit) for name in rivals}

    @cached_property
    def _advice(self) -> tuple[str | None, str]:
        if self.all_errors:
            return None, "Every run ended in an error, so the sample cannot tell whether reflection pays."
        if self.tasks and not any(any(arm_run.solved) for name in self.names for arm_run in self._of(name)):
            return None, (
                "No arm solved any task, so the sample cannot tell whether reflection pays."
                " Run one task by itself, and read what the check says."
            )
        return advise(self._differences, self.tasks, any(depth(self._of(name)) > 1 for name in self.names))

    def _notes(self) -> Iterator[str]:
        if self.tasks < self.planned:
            yield f"Only {self.tasks:,} of {self.planned:,} tasks were finished: {self.stopped or 'interrupted'}."
        if self._differences:
            yield from self._notes_on_equal_spend()
        if self.unit == "attempts" and self._differences and not self.all_errors:
            yield "The agent reports no tokens, so arms are held to equal attempts, and a critic's cost is left out."
        if self.has_a_playbook:
            yield "The arms with lessons use the playbook, and learn nothing new."
        elif any(name.endswith(LESSONS) for name in self.names):
            yield "Lessons start empty and tie the tasks together, so those arms' intervals are somewhat too narrow."
        check = self.check
        if check and (check["passed_wrong"] or check["failed_right"]):
            wrong = check["passed_wrong"]
            passes = wrong + check["passed_right"]
            yield (
                f"Of the distinct outputs, the check passed {rate(wrong, wrong + check['failed_wrong'])} wrong ones, so"
                f" {rate(wrong, passes)} of its passes were wrong. It failed"
                f" {rate(check['failed_right'], check['failed_right'] + check['passed_right'])} right ones."
            )
        errors = [arm_run.error for name in self.names for arm_run in self._of(name) if arm_run.error]
        if errors:
            yield f"{plural(len(errors), 'run')} ended in an error, and so unsolved: {shorten(errors[0], 200)}"
        yield from (f"In {plural(count, 'run')}, {shorten(text, 200)}." for text, count in self.warnings.items())

    def _notes_on_equal_spend(self) -> Iterator[str]:
        """Explain why "Against retry" is not the difference between two cells of "Solved"."""
        yield f"Against retry: points of tasks solved beyond plain retry, at equal {self.unit}, with a 95% interval."
        retry = self.arms[RETRY]
        end = retry.curve[-1] if retry.curve else None
        if end and end.attempts > self.attempts:
            yield (
                f"Plain retry solved {retry.solved:,} within {plural(self.attempts, 'attempt')}, but spent less than"
                f" other arms. So it got up to {end.attempts} attempts, and then solved {end.solved:,}."
            )
        cut = [name for name, one in self._differences.items() if self._spend(name) > one.spend * 1.001]
        if not cut:
            return
        if self.stopped:
            yield f"Plain retry was stopped early: {self.stopped}."
        yield (
            f"Plain retry spent less in all than {joined(cut)}. What an arm solved after it had spent as much"
            ' counts under "Solved", but not under "Against retry".'
        )


def _dollars(cost: float | None) -> str:
    if not cost:
        return "-"
    if cost < 0.001:
        return f"{cost:.6f}"
    return f"{cost:.4f}"


_JSON_FIELDS = (
    *("summary", "recommended", "tasks", "planned", "stopped", "attempts", "unit", "paid", "about", "check", "notes"),
)
