"""What moves have come to."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from reflexion.reflectors.auto.situation import Situation

WINDOW = 200  # outcomes in one situation; older ones drop out, so that a move that has changed is found out
_SITUATIONS = 1000


@dataclass(frozen=True)
class MoveOutcome:
    """The move after attempt `attempt` of a run. `tokens` are those of the move and of the attempt that it led to.

    It `solved` the task if the run `passed` with progress at each attempt from it on. `copied` is whether that attempt
    gave the last output again; it is None unless the attempt was asked to revise it.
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
    tries: int
    solved: int
    tokens: int

    @classmethod
    def of(cls, move: str, outcomes: Sequence[MoveOutcome]) -> "Tally":
        own = [outcome for outcome in outcomes if outcome.move == move]
        return cls(len(own), sum(one.solved for one in own), sum(one.tokens for one in own))

    def __str__(self) -> str:
        if not self.solved:
            if self.tries:
                return f"solved none of {self.tries}"
            return "is untried"
        return f"solved {self.solved} of {self.tries}, at {self.tokens / self.solved:,.0f} tokens each"


@dataclass(frozen=True)
class Owner:
    user: str
    project: str


class History(Protocol):
    def latest(self, situation: Situation, owner: Owner) -> Sequence[MoveOutcome]:
        """At most `WINDOW` outcomes, newest first. Of other owners' runs, only those that passed."""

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
            self._outcomes[situation] = [(owner, outcome), *self._outcomes.pop(situation, ())][:WINDOW]
            if len(self._outcomes) > _SITUATIONS:
                del self._outcomes[next(iter(self._outcomes))]
