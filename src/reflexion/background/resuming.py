"""Taking a held run as far as it goes, with the one loop that every run uses."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NoReturn

from reflexion.background import checkpoints
from reflexion.background.checkpoints import HeldRun
from reflexion.core.budget import Budget
from reflexion.core.contracts import Evaluator, Sink, StopRule, judge, prepare
from reflexion.core.errors import Halt, InputError, StoreError
from reflexion.core.result import Result, result_of
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Task, Trial, Verdict
from reflexion.journal import Journal
from reflexion.loop import Reflexion


async def wait_for_feedback(task: Task, attempt: Attempt) -> NoReturn:
    """An evaluator that leaves the verdict to a person, who gives it later by the run's id. It needs `Background`."""
    raise Halt(reason="waiting")


vars(wait_for_feedback)["kind"] = ""  # a person grades all kinds of work


def journal_of(loop: Reflexion) -> Journal:
    journals = [sink for sink in loop.sinks if isinstance(sink, Journal)]
    if len(journals) != 1:
        raise InputError("the queue is kept beside the loop's journal, so give the loop one: sinks=[Journal()]")
    return journals[0]


async def resume(loop: Reflexion, held: HeldRun) -> Result:
    work = held.work
    sinks: list[Sink] = [held, *(sink for sink in loop.sinks if not isinstance(sink, Journal))]
    loop = replace(_with_fresh_limits(loop, result_of(work.history[: work.since])), sinks=sinks)
    overruled = [trial for trial in work.result.trials if trial.overruled]
    if overruled:
        loop = replace(loop, evaluator=_UnlessOverruled(loop.evaluator, overruled))
    renewing = asyncio.create_task(_keep_holding(held))
    try:
        result = await loop.resume(work.task, tuple(work.history))
    finally:
        renewing.cancel()
    if held.unsaved:  # the queue goes on from what was saved, and may come to another result than this
        raise held.unsaved
    return result


@dataclass(frozen=True)
class _UnlessOverruled:
    """The check would pass again the very output that a person has sent back."""

    evaluator: Evaluator
    overruled: Sequence[Trial]

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.evaluator)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        for trial in self.overruled:
            if trial.attempt.text.split() == attempt.text.split():
                return Verdict(False, feedback=f"A person has rejected this answer. {trial.verdict.feedback}".strip())
        return await judge(self.evaluator, task, attempt)


async def _keep_holding(held: HeldRun) -> None:
    while True:
        await asyncio.sleep(checkpoints.HOLD / 5)
        with suppress(StoreError):  # if it lasts, the next write finds out
            await call(held.renew)


def _with_fresh_limits(loop: Reflexion, before: Result) -> Reflexion:
    """A run that a person has sent back gets its attempts, its budget and its patience anew."""
    done = len(before.trials)
    spent = before.spent.with_replays
    caps = loop.budget or Budget()

    def afresh(rule: StopRule) -> StopRule:
        def on_new_trials(trials: Sequence[Trial]) -> str | None:
            if trials[done:]:
                return rule(trials[done:])
            return None

        return on_new_trials

    budget = Budget(
        tokens=caps.tokens and caps.tokens + spent.tokens,
        money=caps.money and caps.money + (spent.cost or 0),
        calls=caps.calls and caps.calls + spent.calls,
        seconds=caps.seconds,
    )
    return replace(loop, attempts=loop.attempts + done, stop=[*map(afresh, loop.stop)], budget=budget)
