"""The client of a fleet, which acts as the executor of a batch or a comparison."""

import asyncio
import hashlib
import json
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from reflexion.batch import fingerprint
from reflexion.batch.scheduling import BatchOptions
from reflexion.batch.work_items import OnFinished, WorkItem
from reflexion.core.budget import Usage
from reflexion.core.errors import InputError, ReflexionError, StoreError, describe
from reflexion.core.pool import Pool
from reflexion.core.threads import call
from reflexion.core.values import Task
from reflexion.fleet import rows
from reflexion.fleet.batch_store import BatchStatus, BatchStore
from reflexion.fleet.connection import Temporal
from reflexion.fleet.plan import PackedJob
from reflexion.fleet.workflows import MOST_AT_ONCE, Share, StageWorkflow
from reflexion.jobs import Job
from reflexion.loop import Reflexion

_log = logging.getLogger("reflexion")
_Status = WorkflowExecutionStatus
_POLL = 0.25  # seconds
_IDLE = 20  # seconds without activity, after which the user is warned or a workflow with no work left is ended
_RPC = timedelta(seconds=10)


class Fleet:
    """Sends a job's tasks to the workers.

    The job, the tasks and `name` identify the batch, so a client that is started again attaches to the same one.
    """

    def __init__(self, temporal: Temporal, job: Job, tasks: Iterable[Task], name: str = "") -> None:
        self._temporal = temporal
        self._job = job
        self._store = rows.open_store(job.store)
        digest = hashlib.sha256(json.dumps([temporal.queue, name]).encode())
        for task in tasks:
            digest.update(json.dumps([task.id, fingerprint.of_task("", task)]).encode())
        self._digest = digest.hexdigest()

    def executor(self, options: BatchOptions, loops: Mapping[str, Reflexion], spent: Usage) -> "_FleetExecutor":
        if options.concurrency > MOST_AT_ONCE:
            raise InputError(f"a batch on a fleet has at most {MOST_AT_ONCE:,} tasks under way; lower --concurrency")
        plan = PackedJob.of(self._job, loops)
        batch_store = BatchStore(self._store, self._store.digest(json.dumps([self._digest, plan.fingerprints]))[:20])
        return _FleetExecutor(self._temporal, batch_store, plan, options, spent, self._job.batch.takeover)


class _FleetExecutor:
    """The `Executor` that runs work items on a fleet. Each call of `do` is a stage, with its own workflow."""

    def __init__(
        self,
        temporal: Temporal,
        batch_store: BatchStore,
        plan: PackedJob,
        options: BatchOptions,
        spent: Usage,
        takeover: float,
    ) -> None:
        self._temporal = temporal
        self._batch_store = batch_store
        self._plan = plan
        self._options = options
        self._takeover = takeover
        self.pool = Pool(options.budget, spent=spent)
        self.fatal: Exception | None = None
        self._stage = 0
        self._cancelled = False
        self._client: Client

    @property
    def stopped(self) -> str:
        if self.fatal:
            return describe(self.fatal)
        if self._cancelled:
            return "it was cancelled in Temporal"
        return self.pool.reached() or ""

    async def do(self, items: Iterable[WorkItem], take: OnFinished) -> None:
        if not self._stage:
            self._client = await self._temporal.connect()
            await call(self._batch_store.attach, self._plan, self.pool.budget, self._options.rate, self.pool.spent)
        self._stage += 1
        try:
            await call(self._batch_store.submit, self._stage, items)
            await self._follow(take)
        except asyncio.CancelledError:
            await self._terminate("its client was interrupted")
            with suppress(StoreError, TimeoutError):  # for a later stage, which an earlier client may have started
                await asyncio.wait_for(call(self._batch_store.stop, "its client was interrupted"), 5)
            raise

    async def clean_up(self) -> None:
        await call(self._batch_store.erase)

    async def _follow(self, take: OnFinished) -> None:
        """Collect results until nothing is left, or until the batch has stopped and its workflow has ended."""
        watched = False
        busy_at = time.monotonic()
        while True:
            running = await self._is_running(watched)
            status = await self._collect(take)
            left = status.waiting or status.running
            idle = time.monotonic() - busy_at > _IDLE
            watched |= bool(running)
            if status.finished or status.running:
                busy_at = time.monotonic()
            elif idle and (not left or self.stopped):
                return await self._terminate("nothing is left to do")
            elif idle and running:
                where = f"--temporal {self._temporal.address} --queue {self._temporal.queue}"
                _log.warning(
                    "no worker is free; start one with: reflexion worker %s --store %s",
                    where,
                    self._batch_store.store.name,
                )
            if running is False and not status.finished:
                if not left or self.stopped:
                    return None
                watched = await self._start()
            await asyncio.sleep(0 if len(status.finished) > 10 else _POLL)

    async def _collect(self, take: OnFinished) -> BatchStatus:
        status = await call(self._batch_store.status, self._stage)
        self.pool.spent = status.spent
        self.fatal = self.fatal or status.fault
        for row in status.finished:
            item, histories = await call(rows.load_item, self._batch_store.store, row)
            await take(item, histories)
        if status.finished:
            await call(self._batch_store.collected, [row.key for row in status.finished])
        return status

    async def _is_running(self, watched: bool) -> bool | None:
        """Whether the stage's workflow is running, or None if Temporal does not answer.

        If this client has `watched` the workflow run, and it has since failed or been cancelled, that is recorded.
        """
        handle = self._client.get_workflow_handle(self._workflow)
        try:
            status = (await handle.describe(rpc_timeout=_RPC)).status
            self._cancelled |= watched and status in (_Status.CANCELED, _Status.TERMINATED)
            if watched and status == _Status.FAILED:
                await handle.result(rpc_timeout=_RPC)
        except WorkflowFailureError as failure:
            cause: BaseException = failure
            while cause.__cause__:
                cause = cause.__cause__
            self.fatal = self.fatal or ReflexionError(getattr(cause, "message", str(cause)))
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
            self._warn_or_raise(error)
            return None
        return status == _Status.RUNNING

    async def _start(self) -> bool:
        """Start a workflow for the unfinished items. Return False if Temporal does not answer."""
        count = await call(self._batch_store.number_the_unfinished, self._stage)
        at_once = min(count, self._options.concurrency)
        whole = Share(self._batch_store.batch, self._stage, count, at_once, self._takeover)
        try:
            with suppress(WorkflowAlreadyStartedError):
                await self._client.start_workflow(
                    StageWorkflow.run,
                    whole,
                    id=self._workflow,
                    task_queue=self._temporal.queue,
                    task_timeout=whole.task_timeout,
                    rpc_timeout=_RPC,
                )
        except RPCError as error:
            self._warn_or_raise(error)
            return False
        return True

    async def _terminate(self, why: str) -> None:
        """End the workflow. Unlike cancelling, this needs no worker. A running task stops at its next heartbeat."""
        with suppress(RPCError):
            await self._client.get_workflow_handle(self._workflow).terminate(reason=why, rpc_timeout=_RPC)

    def _warn_or_raise(self, error: RPCError) -> None:
        lasting = (RPCStatusCode.UNAUTHENTICATED, RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.INVALID_ARGUMENT)
        if error.status in lasting:
            raise ReflexionError(f"Temporal refuses the batch ({error.message}); check TEMPORAL_API_KEY and its rights")
        _log.warning("Temporal at %s does not answer; waiting for it", self._temporal.address)

    @property
    def _workflow(self) -> str:
        return f"reflexion-{self._batch_store.batch}-{self._stage}"
