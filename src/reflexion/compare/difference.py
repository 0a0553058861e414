"""How much more one arm solves than another when both have spent the same."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from reflexion.compare.arm_runs import ArmRun, Unit

# Agresti and Min's half a task in each cell of the paired table, which keeps small samples from looking certain.
_PSEUDO_TASKS = (1.0, -1.0, 0.0, 0.0)


@dataclass(frozen=True)
class Difference:
    """`share` is of all tasks, from -1 to 1. `spend` is what each arm has then spent on a task, on average."""

    share: float
    spend: float
    error: float
    tasks: int

    def interval(self, among: int = 1) -> tuple[float, float]:
        """At 95%, for `among` such intervals to hold all at once (Bonferroni)."""
        z = NormalDist().inv_cdf(1 - 0.025 / among)
        reach = (z + (z**3 + z) / (4 * self.tasks)) * self.error  # close to Student's t
        return max(self.share - reach, -1), min(self.share + reach, 1)


def at_equal_spend(arm: Sequence[ArmRun], baseline: Sequence[ArmRun], unit: Unit) -> Difference:
    """The dearer of the two is cut to the number of attempts at which it costs what the other does in all.

    A fraction of an attempt stands for giving it to that share of the tasks. Where the cut falls is itself uncertain,
    so each task's difference in spend counts too, at the rate at which the cut arm turns spend into solved tasks.
    """
    curves = [_curve(arm, unit), _curve(baseline, unit)]
    arm_is_cut = curves[0][-1] > curves[1][-1]
    if arm_is_cut:
        whole = baseline
        cut = arm
        curve = curves[0]
    else:
        whole = arm
        cut = baseline
        curve = curves[1]
    spend = min(curves[0][-1], curves[1][-1])
    end = depth(whole)
    upper = next((at for at in range(1, len(curve)) if curve[at] > spend), len(curve) - 1)
    step = curve[upper] - curve[upper - 1]
    if step:
        fraction = (spend - curve[upper - 1]) / step
    else:
        fraction = 1.0
    start = max(upper // 2, min(upper - 1, 1))  # few tasks are solved by one late attempt, so the rate is over several
    span = curve[upper] - curve[start]
    if span:
        rate = fmean(one.solved_by(upper) - one.solved_by(start) for one in cut) / span
    else:
        rate = 0.0

    def lead(ours: ArmRun, theirs: ArmRun) -> float:
        solved = _between(theirs.solved_by(upper - 1), theirs.solved_by(upper), fraction)
        spent = _between(theirs.amount_by(upper - 1, unit), theirs.amount_by(upper, unit), fraction)
        return ours.solved_by(end) - solved - rate * (ours.amount_by(end, unit) - spent)

    leads = [-lead(*pair) if arm_is_cut else lead(*pair) for pair in zip(whole, cut, strict=True)]
    weight = len(leads) + len(_PSEUDO_TASKS) / 2
    centre = sum(leads) / weight
    squares = sum((one - centre) ** 2 for one in leads) + sum((one - centre) ** 2 for one in _PSEUDO_TASKS) / 2
    return Difference(round(fmean(leads), 12) + 0.0, spend, math.sqrt(squares) / weight, len(leads))


def depth(courses: Sequence[ArmRun]) -> int:
    return max((len(arm_run.solved) for arm_run in courses), default=0)


def _curve(courses: Sequence[ArmRun], unit: Unit) -> list[float]:
    return [fmean(arm_run.amount_by(attempts, unit) for arm_run in courses) for attempts in range(depth(courses) + 1)]


def _between(low: float, high: float, fraction: float) -> float:
    return low + (high - low) * fraction
