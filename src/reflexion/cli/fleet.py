"""`reflexion worker`, and sending a batch or a comparison to the workers."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option

from reflexion.cli import options
from reflexion.cli.stored import named_store
from reflexion.cli.terminal import err, styled
from reflexion.core.errors import InputError, missing_extra
from reflexion.core.values import Task

if TYPE_CHECKING:
    from reflexion.batch.scheduling import BatchOptions
    from reflexion.fleet.connection import Temporal
    from reflexion.jobs import Job

M = TypeVar("M", bound="BatchOptions")

_QUEUE = "reflexion"
_AT_ONCE = 64


def worker(
    temporal: Annotated[
        str, Option(metavar="ADDRESS", envvar="TEMPORAL_ADDRESS", help="The Temporal server.")
    ] = "localhost:7233",
    queue: options.Queue = None,
    concurrency: Annotated[int, Option(min=1, metavar="N", help="Tasks under way at once on this worker.")] = 4,
    grace: Annotated[float, Option(min=0, max=86_400, metavar="S", help="How long they may go on after Ctrl-C.")] = 20,
    store: options.Store = None,
    job: options.StoresJob = None,
) -> None:
    """Work on the batches and comparisons that clients send through Temporal."""
    server = _temporal(temporal, queue)
    from reflexion.fleet.step import StepRunner
    from reflexion.fleet.worker import work

    steps = StepRunner(named_store(store, job))
    ready = f"Working on the queue {server.queue} at {server.address}, with the store {steps.store.name}."
    with suppress(KeyboardInterrupt):
        # Temporal gets a loop of its own, so that no run can hold up a heartbeat.
        asyncio.run(work(server, steps, concurrency, grace, lambda: err.print(styled(ready))))


def sent(runner: M, address: str | None, queue: str | None, job: Job, tasks: Iterable[Task], name: str = "") -> M:
    """Return `runner` with the fleet at `address` as its executor, or unchanged if there is no address."""
    if address is None:
        if queue is not None:
            raise InputError("--queue is for a fleet; add --temporal ADDRESS")
        return runner
    server = _temporal(address, queue)
    from reflexion.fleet.client import Fleet

    in_order = job.cache and runner.concurrency == 1
    at_once = job.batch.concurrency or (1 if in_order else _AT_ONCE)
    return replace(runner, concurrency=at_once, _executor_factory=Fleet(server, job, tasks, name).executor)


def _temporal(address: str, queue: str | None) -> Temporal:
    if not find_spec("temporalio"):
        raise missing_extra("a fleet", "temporal")
    from reflexion.fleet.connection import Temporal

    return Temporal(address, queue or _QUEUE)
