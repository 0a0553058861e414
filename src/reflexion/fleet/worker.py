"""A process that takes the steps which Temporal hands out."""

import asyncio
import signal
from collections.abc import Callable
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from reflexion.core.errors import NotFound
from reflexion.core.threads import call, on_shared_loop
from reflexion.fleet.connection import Temporal
from reflexion.fleet.step import StepRunner
from reflexion.fleet.workflows import STEP, ShareWorkflow, StageWorkflow, Step

_TIDY_EVERY = 3600


async def work(
    temporal: Temporal, steps: StepRunner, concurrency: int, grace: float, on_ready: Callable[[], object]
) -> None:
    """Work until Ctrl-C or SIGTERM. Tasks under way then have `grace` seconds to finish, before others take them up."""
    signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGINT))  # asyncio's handler, which cancels this task

    @activity.defn(name=STEP)
    async def run_step(step: Step) -> bool:
        beating = asyncio.create_task(_send_heartbeats(step.takeover / 10))
        try:
            return await on_shared_loop(steps.run(step))
        except NotFound as error:
            raise ApplicationError(str(error), non_retryable=True) from None
        except Exception as error:  # its message may quote a task or an address
            raise ApplicationError(f"the step failed with {type(error).__name__}") from None
        finally:
            beating.cancel()

    worker = Worker(
        await temporal.connect(),
        task_queue=temporal.queue,
        workflows=[StageWorkflow, ShareWorkflow],
        activities=[run_step],
        max_concurrent_activities=concurrency,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        max_heartbeat_throttle_interval=timedelta(seconds=1),  # a cancellation comes as the answer to a heartbeat
        graceful_shutdown_timeout=timedelta(seconds=grace),
    )
    async with worker:
        on_ready()
        while True:
            await call(steps.tidy)
            await asyncio.sleep(_TIDY_EVERY)


async def _send_heartbeats(seconds: float) -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(seconds)
