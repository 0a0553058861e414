"""The outcomes of past moves, from which `Auto` learns."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from reflexion.reflectors.auto.situation import Situation

WINDOW = 200  # outcomes in one situation; older ones drop out, so that a change in how well a move works shows
_SITUATIONS = 1000


@dataclass(frozen=True)
class MoveOutcome:
    """The outcome of the move that followed attempt number `attempt` of a run.

    The move `solved` the task if the run `passed` and every attempt after the move made progress. `tokens` covers the
    move and the attempt that it led to. `copied` is whether that attempt repeated the previous output, and is None
    unless it was asked to revise that output.
    """

    run_id: str
    attempt: int
    move: str
    solved: bool
    passed: bool
    tokens: int
    copied: bool | None = None


@dataclass(frozen=True)
class Tally:
    """The totals of one move's outcomes."""

    tries: int
    solved: int
    tokens: int

    @classmethod
    def of(cls, move: str, outcomes: Sequence[MoveOutcome]) -> "Tally":
        own = [outcome for outcome in outcomes if outcome.move == move]
        return cls(len(own), sum(one.solved for one in own), sum(one.tokens for one in own))

    def __str__(self) -> str:
        if not self.tries:
            return "is untried"
        if not self.solved:
            return f"solved none of {self.tries}"
        return f"solved {self.solved} of {self.tries}, at {self.tokens / self.solved:,.0f} tokens each"


@dataclass(frozen=True)
class Owner:
    """The user and the project that a run belongs to."""

    user: str
    project: str


class History(Protocol):
    """A record of the outcomes of moves, by situation."""

    def latest(self, situation: Situation, owner: Owner) -> Sequence[MoveOutcome]:
        """Return at most `WINDOW` outcomes, newest first. Other owners' runs are included only if they passed."""

    def add(self, situation: Situation, outcome: MoveOutcome, owner: Owner) -> None: ...


class InProcessHistory:
    """A history that lasts as long as the object."""

    def __init__(self) -> None:
        self._outcomes: dict[Situation, list[tuple[Owner, MoveOutcome]]] = {}
        self._lock = threading.Lock()

    def latest(self, situation: Situation, owner: Owner) -> Sequence[MoveOutcome]:
        return [outcome for whose, outcome in self._outcomes.get(situation, ()) if whose == owner or outcome.passed]

    def add(self, situation: Situation, outcome: MoveOutcome, owner: Owner) -> None:
        with self._lock:
            same_move = (outcome.run_id, outcome.attempt)
            earlier = self._outcomes.pop(situation, ())
            others = [(whose, one) for whose, one in earlier if (one.run_id, one.attempt) != same_move]
            self._outcomes[situation] = [(owner, outcome), *others][:WINDOW]
            if len(self._outcomes) > _SITUATIONS:
                del self._outcomes[next(iter(self._outcomes))]
