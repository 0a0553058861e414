"""An actor that answers from stored examples where that is measured to be reliable, and otherwise asks the agent."""

import threading
from dataclasses import dataclass, field
from typing import Any, Protocol

from reflexion.core import ambient
from reflexion.core.contracts import Actor, act, prepare
from reflexion.core.errors import InputError
from reflexion.core.result import Result
from reflexion.core.threads import call
from reflexion.core.values import FROM_MEMORY, Brief, Step, Task
from reflexion.memory.examples import voting
from reflexion.memory.examples.pool import ExamplePool
from reflexion.memory.vectors import Matrix

_DRIFT = 0.1  # the share of new or lost examples at which the cutoff is computed again
_CUTOFFS_KEPT = 64


class HasExamples(Protocol):
    def compare(self, run: Result) -> tuple[ExamplePool, Matrix] | None: ...


@dataclass(frozen=True)
class FromMemory:
    """An actor that answers a task by a vote of its nearest examples, without calling a model.

    It answers only if equally sure votes on held-out examples were right at least `precision` of the time, and an
    example with that answer is related to the task. Other tasks, and every attempt after the first, go to `actor`.
    """

    actor: Actor
    memory: HasExamples
    precision: float
    _cutoffs: "_Cutoffs" = field(default_factory=lambda: _Cutoffs(), init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not 0 < self.precision < 1:
            raise InputError(f"the precision must be between 0 and 1, as in 0.95, not {self.precision!r}")

    @property
    def instructions(self) -> str:
        return getattr(self.actor, "instructions", "")

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.actor)

    async def __call__(self, brief: Brief) -> Any:
        run = ambient.current()
        if run and brief.attempt == 1 and not brief.task.images:
            with run.optional("memory", "the agent answers"):
                answer = await call(self._answer, run.result, brief)
                if answer is not None:
                    return answer
        return await act(self.actor, brief)

    def _answer(self, run: Result, brief: Brief) -> str | None:
        compared = self.memory.compare(run)
        if not compared:
            return None
        pool, cosines = compared
        cutoff = self._cutoffs.of(pool, self.precision)
        if not cutoff:
            ambient.warn(
                f"no answer comes from memory, since its examples do not show that {self.precision:.0%} would be right"
            )
            return None
        vote = voting.vote(pool, cosines)
        if not vote or vote.lead < cutoff.lead:
            return None
        record = f"{cutoff.right:,} of {cutoff.answered:,} held-out answers that were as sure were right."
        if brief.lessons:
            record += " No lesson was used: only the examples vote."
        ambient.record(Step(FROM_MEMORY, record))
        return vote.answer


class _Cutoffs:
    """A cache of vote cutoffs. Finding one takes seconds, so it is reused while the examples change only a little."""

    def __init__(self) -> None:
        self._found: list[tuple[ExamplePool, voting.Cutoff | None]] = []
        self._lock = threading.Lock()

    def of(self, pool: ExamplePool, precision: float) -> voting.Cutoff | None:
        with self._lock:
            for earlier, cutoff in self._found:
                if earlier is pool or _are_much_the_same(earlier, pool):
                    return cutoff
            cutoff = voting.cutoff_for(voting.held_out_votes(pool), precision)
            others = [found for found in self._found if found[0].examples[0] != pool.examples[0]]
            self._found = [(pool, cutoff), *others][:_CUTOFFS_KEPT]
            return cutoff


def _are_much_the_same(one: ExamplePool, other: ExamplePool) -> bool:
    changed = set(one.examples) ^ set(other.examples)
    return one.likeness.key == other.likeness.key and len(changed) <= _DRIFT * len(one.examples)
