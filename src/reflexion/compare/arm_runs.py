"""How a run would have ended if it had been cut off after each of its attempts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from reflexion.core import events
from reflexion.core.budget import NOTHING, Usage
from reflexion.core.result import Result
from reflexion.core.values import Trial

Unit = Literal["tokens", "money", "attempts"]


@dataclass(frozen=True)
class ArmRun:
    """One arm's run on one task. `solved[k]` and `spent[k]` are as of attempt k + 1. Replayed calls count as spent."""

    solved: tuple[bool, ...]
    spent: tuple[Usage, ...]
    error: str = ""

    def solved_by(self, attempts: int) -> bool:
        return attempts > 0 and self.solved[min(attempts, len(self.solved)) - 1]

    def spent_by(self, attempts: int) -> Usage:
        if attempts:
            return self.spent[min(attempts, len(self.spent)) - 1]
        return NOTHING

    def amount_by(self, attempts: int, unit: Unit) -> float:
        if unit == "attempts":
            return min(attempts, len(self.solved))
        if unit == "tokens":
            return self.spent_by(attempts).tokens
        return self.spent_by(attempts).cost or 0.0


def spent_in_all(runs: Iterable[ArmRun], unit: Unit) -> float:
    return sum(arm_run.amount_by(len(arm_run.solved), unit) for arm_run in runs)


def arm_run_of(result: Result, history: Sequence[events.Event], is_right: Callable[[Trial], bool]) -> ArmRun:
    """Build an `ArmRun` from a run's result and events.

    A reflection's cost goes to the attempt after it. Whatever was spent after the last attempt goes to that attempt.
    """
    total = NOTHING
    spent = []
    for event in history:
        if isinstance(event, events.Charged):
            total += event.usage.with_replays
        elif isinstance(event, events.Judged):
            spent.append(total)
    bests = (replace(result, trials=result.trials[:count]).best for count in range(1, len(spent) + 1))
    solved = [bool(best and is_right(best)) for best in bests]
    if result.stop_reason == "error":
        return ArmRun((*solved, False), (*spent, total), result.detail)
    return ArmRun(tuple(solved) or (False,), (*spent[:-1], total))
