"""Resuming a held run with the ordinary loop."""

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
    """Continue `held` with `loop` until it ends or waits, and renew its lease meanwhile."""
    work = held.work
    sinks: list[Sink] = [held, *(sink for sink in loop.sinks if not isinstance(sink, Journal))]
    loop = replace(_with_fresh_limits(loop, result_of(work.history[: work.since])), sinks=sinks)
    overruled = [trial for trial in work.result.trials if trial.overruled]
    if overruled:
        loop = replace(loop, evaluator=_UnlessOverruled(loop.evaluator, overruled))
    renewing = asyncio.create_task(_keep_renewing_lease(held))
    try:
        result = await loop.resume(work.task, tuple(work.history))
    finally:
        renewing.cancel()
    if held.unsaved:  # the queue resumes from what was saved, and may reach a different result
        raise held.unsaved
    return result


@dataclass(frozen=True)
class _UnlessOverruled:
    """An evaluator that fails any output that a person has rejected, which the wrapped one would pass again."""

    evaluator: Evaluator
    overruled: Sequence[Trial]

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.evaluator)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        for trial in self.overruled:
            if trial.attempt.text.split() == attempt.text.split():
                return Verdict(False, feedback=f"A person has rejected this answer. {trial.verdict.feedback}".strip())
        return await judge(self.evaluator, task, attempt)


async def _keep_renewing_lease(held: HeldRun) -> None:
    while True:
        await asyncio.sleep(checkpoints.HOLD / 5)
        with suppress(StoreError):  # if the fault lasts, the next write raises it
            await call(held.renew)


def _with_fresh_limits(loop: Reflexion, before: Result) -> Reflexion:
    """Return `loop` with limits that ignore what was used in `before`.

    So when a person sends a run back, its attempts, budget and stop rules start afresh.
    """
    done = len(before.trials)
    spent = before.spent.with_replays
    caps = loop.budget or Budget()

    def ignoring_old_trials(rule: StopRule) -> StopRule:
        def on_new_trials(trials: Sequence[Trial]) -> str | None:
            if len(trials) > done:
                return rule(trials[done:])
            return None

        return on_new_trials

    budget = Budget(
        tokens=caps.tokens and caps.tokens + spent.tokens,
        money=caps.money and caps.money + (spent.cost or 0),
        calls=caps.calls and caps.calls + spent.calls,
        seconds=caps.seconds,
    )
    return replace(loop, attempts=loop.attempts + done, stop=[*map(ignoring_old_trials, loop.stop)], budget=budget)
