"""The run under way, which any code beneath the loop reaches through `record`, `charge` and `warn`."""

from __future__ import annotations

import asyncio
import logging
import secrets
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial

from reflexion.core import events, pool
from reflexion.core.budget import NOTHING, Budget, Usage
from reflexion.core.errors import Halt, InputError, StopCode, TotalBudgetSpent, describe
from reflexion.core.outbox import Outbox
from reflexion.core.result import Progress, Result
from reflexion.core.setting import Setting
from reflexion.core.threads import CLEAN_UP
from reflexion.core.values import Step, Task, Trial

_log = logging.getLogger("reflexion")
_current: ContextVar[tuple[Run, str] | None] = ContextVar("reflexion_run", default=None)


class Run:
    """The state of one run. As a context manager, it emits the start and the end, and attaches the result to an error.

    With a `history`, it goes on from those events, and its sinks hear the first of them again.
    """

    def __init__(
        self,
        task: Task,
        setting: Setting,
        budget: Budget | None,
        sinks: Sequence[Callable[[events.Event], None]],
        history: Sequence[events.Event] = (),
    ) -> None:
        self.task = replace(task, target=None)
        self.setting = setting
        self.budget = budget or Budget()
        self._outer: tuple[Run, str] | None = None if history else _current.get()
        self._sinks: list[Callable[[events.Event], None]] = list(sinks)
        self._outbox: Outbox = Outbox()
        self._asked: Counter[str] = Counter()
        parent_id = None
        if self._outer:
            parent = self._outer[0]
            parent_id = parent.result.run_id
            self._sinks = [*parent._sinks, *(sink for sink in sinks if sink not in parent._sinks)]
            self._outbox = parent._outbox
            self._asked = parent._asked
        history = history or [start(task, setting, parent_id)]
        self._started = history[0]
        self._progress = Progress.of(history)
        self._lock = threading.RLock()  # sync parts report from their threads
        self._raised_by_a_sink: BaseException | None = None
        self._has_ended = False

    @property
    def result(self) -> Result:
        return self._progress.result

    @property
    def trials(self) -> tuple[Trial, ...]:
        return self.result.trials

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(self._progress.steps)

    @property
    def memory_calls(self) -> tuple[events.Call, ...]:
        """The calls that the memory has paid for in this run, also before a restart."""
        return tuple(self._progress.memory_calls)

    async def __aenter__(self) -> Run:
        self._token = _current.set((self, "actor"))
        self.emit(self._started)
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _current.reset(self._token)
        was_cancelled = not isinstance(error, Exception | None)
        if isinstance(error, Exception):
            self.stop("error", describe(error))
        elif was_cancelled and not self.stopped:
            self.stop("interrupted")
        ending = events.Ended(self.result.stop_reason, self.result.detail, self.result.stop_code)
        if was_cancelled:
            ending = replace(ending, stop_code="cancelled")
        elif error:
            ending = replace(ending, error_type=type(error).__name__)
        self.emit(ending)
        if error:
            vars(error)["result"] = self.result
        with suppress(TimeoutError):
            async with asyncio.timeout(CLEAN_UP if was_cancelled else None):
                await self._wait_for_the_sinks()

    @property
    def stopped(self) -> bool:
        return self.result.stop_reason != "unfinished"

    def stop(self, reason: str, detail: str = "", stop_code: StopCode = "") -> None:
        """Settle why the run ends. The sinks hear of it last, after the memory has learned."""
        with self._lock:
            self._progress.add(events.Ended(reason, detail, stop_code))

    def listen(self, sink: Callable[[events.Event], None]) -> None:
        """Add a sink for the rest of the run. It goes first, so that the others hear its warnings before the end."""
        self._sinks.insert(0, sink)

    def emit(self, event: events.Event) -> None:
        """Apply `event` and send it to the sinks. Sync code waits until they have it, and async code does not."""
        event = replace(event, run_id=self._started.run_id)
        is_from_a_sink = self._outbox.is_delivering_here
        with self._lock:
            self._progress.add(event)
            if self._sinks and not is_from_a_sink and not self._has_ended:
                self._outbox.put(partial(self._deliver, event))
            if isinstance(event, events.Ended):
                self._has_ended = True  # a sync part that was interrupted may go on in its thread
        if is_from_a_sink:
            self._deliver(event)
        else:
            self._outbox.wait_unless_async()

    async def tell(self, event: events.Event) -> None:
        """Emit `event`, and wait until the sinks have it."""
        self.emit(event)
        await self._wait_for_the_sinks()

    def warn(self, message: str, code: str = "") -> None:
        for run, _ in self.lineage():
            if message not in run.result.warnings:
                if not run._outer:
                    _log.warning("%s", message)
                run.emit(events.Warned(message, code))

    def _deliver(self, event: events.Event) -> None:
        """Give `event` to each sink. One that fails hears no more of this run, which goes on."""
        _current.set(None)  # a run that a sink starts is no part of this one, and must not wait for its outbox
        faults = []
        for sink in tuple(self._sinks):
            try:
                sink(event)
            except Exception as error:
                self._drop(sink)
                faults.append(f"{getattr(sink, '__name__', type(sink).__name__)} failed ({describe(error)})")
            except BaseException as error:
                self._drop(sink)
                self._raised_by_a_sink = error
        for fault in faults:
            self.warn(f"{fault}, so it misses the rest of this run")

    def _drop(self, sink: Callable[[events.Event], None]) -> None:
        with suppress(ValueError):  # it may have failed on a warning meanwhile
            self._sinks.remove(sink)

    async def _wait_for_the_sinks(self) -> None:
        await self._outbox.wait()
        error = self._raised_by_a_sink
        if error:
            self._raised_by_a_sink = None
            raise error

    @contextmanager
    def role(self, name: str) -> Iterator[None]:
        """Book what is spent in the block to the role `name`."""
        token = _current.set((self, name))
        try:
            yield
        except Halt as halt:
            halt.reason = halt.reason or ("gave_up" if name == "reflector" else "guardrail")
            raise
        finally:
            _current.reset(token)

    @contextmanager
    def optional(self, role: str, consequence: str) -> Iterator[None]:
        """Like `role`, for work that the run can do without: an error costs a warning."""
        try:
            with self.role(role):
                yield
        except Exception as error:
            if (isinstance(error, Halt) or pool.current().is_fatal(error)) and not self.stopped:
                raise
            self.warn(f"the {role} failed ({describe(error)}), so {consequence}", f"{role}_failed")

    @asynccontextmanager
    async def until_halted(self) -> AsyncIterator[None]:
        """Stop the run when the block raises `Halt`, or the budget's seconds are up."""
        try:
            async with asyncio.timeout(self.budget.seconds) as timeout:
                await self._wait_for_the_sinks()
                yield
        except Halt as halt:
            self.stop(halt.reason or "guardrail", str(halt), halt._stop_code)
        except TimeoutError:
            if not timeout.expired():
                raise
            self.stop("budget", f"the limit was {self.budget.seconds:g} s")

    def lineage(self, role: str = "") -> Iterator[tuple[Run, str]]:
        """This run and those around it, each with the role that it is in."""
        yield self, role
        if self._outer:
            yield from self._outer[0].lineage(self._outer[1])

    def check_budget(self) -> None:
        for run, _ in self.lineage():
            if run._has_ended and run.result.stop_reason in ("budget", "interrupted"):
                raise Halt("the run has ended", reason=run.result.stop_reason)
            # Replays count, so that a run goes the same way with them as without.
            reached = run.budget.reached(run.result.spent.with_replays)
            if reached:
                raise Halt(reached, reason="budget")
        reached = pool.current().reached()
        if reached:
            raise TotalBudgetSpent(reached, reason="budget")

    def place(self, role: str, request: str) -> str:
        runs = [(run.task.id, run.task.user, len(run.trials), role) for run, role in self.lineage(role)]
        with self._lock:
            self._asked[key := f"{request} {runs}"] += 1
            return f"{key} {self._asked[key]}"


def start(task: Task, setting: Setting, parent_id: str | None = None) -> events.Started:
    """The first event of a new run."""
    blind = replace(task, target=None)
    run_id = secrets.token_hex(8)
    return events.Started(
        blind,
        setting.instructions,
        parent_id,
        setting.check,
        setting.project,
        setting.checked,
        has_target=task.target is not None,
        run_id=run_id,
    )


def current() -> Run | None:
    found = _current.get()
    return found[0] if found else None


def _runs() -> list[tuple[Run, str]]:
    found = _current.get()
    if not found:
        return []
    return list(found[0].lineage(found[1]))


def record(step: Step | str) -> None:
    """Add a step to the attempt under way, for the evaluator and the reflector to see. Outside a run, do nothing."""
    run = current()
    if run:
        run.emit(events.Stepped(step if isinstance(step, Step) else Step("step", step)))


def charge(usage: Usage) -> None:
    """Count what an agent spent on its own model. Outside a run, do nothing.

    Raises `Halt` if the budget was used up before this charge, so that an agent with a loop of its own is stopped.
    """
    try:
        check_budget()
    finally:
        book(usage)
    if usage.cost is None:
        refuse_money_cap("a Usage was charged without one; pass it as Usage(cost=...)")


def book(usage: Usage, call: events.Call | None = None) -> None:
    """Add `usage` to the batch's spending, and to that of the run and each run around it."""
    pool.current().add(usage)
    for depth, (run, role) in enumerate(_runs()):
        run.emit(events.Charged(role, usage, None if depth else call))


def report_failed_call(model: str, seconds: float, error: Exception) -> None:
    for run, role in _runs()[:1]:
        run.emit(events.CallFailed(role, model, seconds, type(error).__name__))


def check_budget() -> None:
    run = current()
    if run:
        run.check_budget()


def has_money_cap() -> bool:
    return any(budget.money is not None for budget in (pool.current().budget, *(run.budget for run, _ in _runs())))


def refuse_money_cap(why: str) -> None:
    """Raise if there is a money cap. Call it where a cost is unknown, since the cap could not be kept."""
    if has_money_cap():
        raise InputError(f"a money cap needs a price, and {why}, or cap tokens instead")


def spent() -> Usage:
    """What the outermost run has spent so far, with its replays."""
    runs = _runs()
    if runs:
        return runs[-1][0].result.spent.with_replays
    return NOTHING


def place(request: str) -> str:
    """A cache key from `request`, its task, attempt and role, and how often it was made there."""
    found = _current.get()
    if found:
        return found[0].place(found[1], request)
    return request


def warn(message: str, code: str = "") -> None:
    """Tell the user of something that went wrong but need not end the run."""
    run = current()
    if run:
        run.warn(message, code)
    else:
        _log.warning("%s", message)
