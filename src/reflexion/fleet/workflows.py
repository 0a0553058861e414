"""The Temporal workflows. Running workflows are replayed with this code, so the order of its calls must not change."""

import asyncio
import math
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, RetryState

STEP = "reflexion.step"
MOST_AT_ONCE = 1000
MOST_TRIES = 5
_AT_ONCE_IN_A_SHARE = 16
_LONGEST_HISTORY = 4000  # events; Temporal warns at 10,240


@dataclass(frozen=True)
class Step:
    """An activity's input: the work item `number` of a batch's stage. With `give_up`, it is ended as an error."""

    batch: str
    stage: int
    number: int
    takeover: float
    give_up: bool = False


@dataclass(frozen=True)
class Share:
    """The items with the numbers `range(first, end, stride)`, of which `at_once` are under way at a time.

    After `takeover` seconds without a heartbeat, an item goes to another worker.
    """

    batch: str
    stage: int
    end: int
    at_once: int
    takeover: float
    first: int = 0
    stride: int = 1

    @property
    def task_timeout(self) -> timedelta:
        """The timeout of a workflow task. It is short, since a worker that dies may be holding one."""
        return timedelta(seconds=min(self.takeover, 10))


@workflow.defn(name="reflexion.stage", sandboxed=False)
class StageWorkflow:
    @workflow.run
    async def run(self, whole: Share) -> None:
        """Split the items among child workflows, since one history cannot keep up with a large fleet."""
        count = math.ceil(whole.at_once / _AT_ONCE_IN_A_SHARE)
        name = f"{workflow.info().workflow_id}-{workflow.info().run_id[-8:]}"
        children = []
        for first in range(count):
            at_once = len(range(first, whole.at_once, count))
            share = replace(whole, first=first, stride=count, at_once=at_once)
            children.append(
                workflow.execute_child_workflow(
                    ShareWorkflow.run, share, id=f"{name}-{first}", task_timeout=share.task_timeout
                )
            )
        await asyncio.gather(*children)


@workflow.defn(name="reflexion.share", sandboxed=False)
class ShareWorkflow:
    @workflow.run
    async def run(self, share: Share) -> None:
        numbers = iter(range(share.first, share.end, share.stride))

        async def one_after_another() -> bool:
            """Run items one at a time, and return whether the batch continues."""
            for number in numbers:
                if not await _run_or_give_up(Step(share.batch, share.stage, number, share.takeover)):
                    return False
                if _history_is_long():
                    break
            return True

        goes_on = await asyncio.gather(*(one_after_another() for _ in range(share.at_once)))
        following = next(numbers, None)
        if all(goes_on) and following is not None:
            workflow.continue_as_new(replace(share, first=following))


async def _run_or_give_up(step: Step) -> bool:
    try:
        return await _run(step, MOST_TRIES)
    except ActivityError as error:
        if error.retry_state != RetryState.MAXIMUM_ATTEMPTS_REACHED:
            raise
    return await _run(replace(step, give_up=True), tries=0)  # to Temporal, 0 is no limit


async def _run(step: Step, tries: int) -> bool:
    goes_on: bool = await workflow.execute_activity(
        STEP,
        step,
        start_to_close_timeout=timedelta(days=7),
        heartbeat_timeout=timedelta(seconds=step.takeover),
        retry_policy=RetryPolicy(backoff_coefficient=1, maximum_attempts=tries),
    )
    return goes_on


def _history_is_long() -> bool:
    info = workflow.info()
    return info.is_continue_as_new_suggested() or info.get_current_history_length() > _LONGEST_HISTORY
