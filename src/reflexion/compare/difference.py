"""How much more one arm solves than another when both have spent the same."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

from reflexion.compare.arm_runs import ArmRun, Unit

# Half a task is added to each cell of the paired table (Agresti and Min), so that small samples do not look certain.
_PSEUDO_TASKS = (1.0, -1.0, 0.0, 0.0)


@dataclass(frozen=True)
class Difference:
    """One arm's lead over another at equal spend.

    `share` is the lead as a share of all tasks, from -1 to 1, and `error` is its standard error. `spend` is what each
    arm has spent on a task, on average.
    """

    share: float
    spend: float
    error: float
    tasks: int

    def interval(self, among: int = 1) -> tuple[float, float]:
        """Return the 95% interval of `share`, widened so that `among` such intervals hold at once (Bonferroni)."""
        z = NormalDist().inv_cdf(1 - 0.025 / among)
        reach = (z + (z**3 + z) / (4 * self.tasks)) * self.error  # close to Student's t
        return max(self.share - reach, -1), min(self.share + reach, 1)


def at_equal_spend(arm: Sequence[ArmRun], baseline: Sequence[ArmRun], unit: Unit) -> Difference:
    """Return the lead of `arm` over `baseline`, with the dearer one cut off where it has spent as much as the other.

    A fraction of an attempt means giving that attempt to that share of the tasks. The place of the cut is itself
    uncertain, so each task's difference in spend counts too, at the rate at which the cut arm turns spend into solved
    tasks.
    """
    arm_curve = _curve(arm, unit)
    baseline_curve = _curve(baseline, unit)
    arm_is_cut = arm_curve[-1] > baseline_curve[-1]
    if arm_is_cut:
        whole = baseline
        cut = arm
        curve = arm_curve
    else:
        whole = arm
        cut = baseline
        curve = baseline_curve
    spend = min(arm_curve[-1], baseline_curve[-1])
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

    leads = [lead(ours, theirs) for ours, theirs in zip(whole, cut, strict=True)]
    if arm_is_cut:
        leads = [-one for one in leads]
    weight = len(leads) + len(_PSEUDO_TASKS) / 2
    centre = sum(leads) / weight
    squares = sum((one - centre) ** 2 for one in leads) + sum((one - centre) ** 2 for one in _PSEUDO_TASKS) / 2
    return Difference(round(fmean(leads), 12) + 0.0, spend, math.sqrt(squares) / weight, len(leads))


def depth(runs: Sequence[ArmRun]) -> int:
    """Return the most attempts that any of the runs made."""
    return max((len(arm_run.solved) for arm_run in runs), default=0)


def _curve(runs: Sequence[ArmRun], unit: Unit) -> list[float]:
    """Return the mean spend on a task after 0, 1, 2, ... attempts."""
    return [fmean(arm_run.amount_by(attempts, unit) for arm_run in runs) for attempts in range(depth(runs) + 1)]


def _between(low: float, high: float, fraction: float) -> float:
    return low + (high - low) * fraction
