"""What a report says of each arm."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.compare.advice import points
from reflexion.compare.arm_runs import ArmRun
from reflexion.compare.difference import depth
from reflexion.core.budget import NOTHING


@dataclass(frozen=True)
class Point:
    """An arm's totals over all tasks, with runs cut off after `attempts`.

    `cost` is in US dollars, or None if unknown.
    """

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
    """The figures of one arm. `tokens` and `cost` are what it would take if it ran alone.

    Plain retry's `curve` may cover more attempts than its other figures, since it goes on to match the dearest arm.
    """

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


def figures_of(name: str, runs: Sequence[ArmRun], attempts: int, gain: Gain | None) -> Arm:
    end = _point(runs, attempts)
    return Arm(
        name,
        end.solved,
        _point(runs, 1).solved,
        sum(bool(arm_run.error) and len(arm_run.solved) <= attempts for arm_run in runs),
        end.tokens,
        end.cost,
        end.tokens / end.solved if end.solved else None,
        end.cost / end.solved if end.solved and end.cost is not None else None,
        gain,
        tuple(_point(runs, count) for count in range(1, depth(runs) + 1)),
    )


def _point(runs: Sequence[ArmRun], attempts: int) -> Point:
    spent = sum((arm_run.spent_by(attempts) for arm_run in runs), NOTHING)
    return Point(attempts, sum(arm_run.solved_by(attempts) for arm_run in runs), spent.tokens, spent.cost)
