"""What a report says of each arm."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.compare.advice import points
from reflexion.compare.arm_runs import ArmRun
from reflexion.compare.difference import depth
from reflexion.core.budget import NOTHING


@dataclass(frozen=True)
class Point:
    """All tasks together, with runs cut off after `attempts`. `cost` is in US dollars, and None if unknown."""

    attempts: int
    solved: int
    tokens: int
    cost: float | None


@dataclass(frozen=True)
class Gain:
    """The share of tasks solved beyond plain retry, with its 95% interval, when each arm has spent `spend` a task."""

    share: float
    low: float
    high: float
    spend: float

    def __str__(self) -> str:
        return f"{points(self.share)} ({points(self.low)} to {points(self.high)})"


@dataclass(frozen=True)
class Arm:
    """Tokens and cost are what the arm would take on its own. Plain retry's `curve` may go past its other figures."""

    name: str
    solved: int
    first_try: int
    errors: int
    tokens: int
    cost: float | None
    tokens_per_solved: float | None
    cost_per_solved: float | None
    gain: Gain | None
    curve: tuple[Point, ...]


def figures_of(name: str, courses: Sequence[ArmRun], attempts: int, gain: Gain | None) -> Arm:
    end = _point(courses, attempts)
    return Arm(
        name,
        end.solved,
        _point(courses, 1).solved,
        sum(bool(arm_run.error) and len(arm_run.solved) <= attempts for arm_run in courses),
        end.tokens,
        end.cost,
        end.tokens / end.solved if end.solved else None,
        end.cost / end.solved if end.solved and end.cost is not None else None,
        gain,
        tuple(_point(courses, count) for count in range(1, depth(courses) + 1)),
    )


def _point(courses: Sequence[ArmRun], attempts: int) -> Point:
    spent = sum((arm_run.spent_by(attempts) for arm_run in courses), NOTHING)
    return Point(attempts, sum(arm_run.solved_by(attempts) for arm_run in courses), spent.tokens, spent.cost)
