"""The bridge between sync and async code: `call` runs sync code in a thread, and `wait_for` async code on a loop.

That event loop is shared, and lasts as long as the process, because a connection belongs to the loop that opened it.
"""

import asyncio
import concurrent.futures
import contextvars
import inspect
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")

CLEAN_UP = 5  # seconds that cancelled work gets to tidy up
_BLOCKED_AFTER = 5  # seconds in which a loop takes up no new work

_loops: dict[tuple[int, int], asyncio.AbstractEventLoop] = {}  # by process and number
_blocked: set[asyncio.AbstractEventLoop] = set()
_lock = threading.Lock()


def in_thread(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Call `function` in a new daemon thread, with the caller's context variables."""
    # Not a pool: its threads are joined at exit, so an agent that hangs would outlast a budget and Ctrl-C.
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except (StopIteration, concurrent.futures.CancelledError) as error:
            # asyncio would wait for ever on the first, and take the second for a cancellation of its own.
            wrapped = RuntimeError(f"{function!r} raised {type(error).__name__}")
            future.set_exception(wrapped.with_traceback(error.__traceback__))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


async def call(function: Callable[..., T | Awaitable[T]], *arguments: Any) -> T:
    """Call a sync or async function without blocking the event loop."""
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        answer = function(*arguments)
    else:
        answer = await asyncio.wrap_future(in_thread(function, *arguments))
    if inspect.isawaitable(answer):
        return await answer
    return answer


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on the shared loop. Ctrl-C cancels it, and is raised once it has cleaned up."""
    own_loop = running_loop()
    if own_loop and _is_ours(own_loop):  # an async part calls blocking code of ours
        _mark_blocked(own_loop)
    work = _Submission(coroutine)
    try:
        while not _done_within(work.outcome, _BLOCKED_AFTER) and work.outcome.cancel():
            _mark_blocked(work.loop)  # perhaps by a part that waits for this very thread
            work = _Submission(coroutine)
        while not _done_within(work.outcome, _BLOCKED_AFTER):
            pass
        return work.outcome.result()
    except KeyboardInterrupt as interrupt:
        if work.cancel():
            vars(interrupt)["result"] = getattr(work.outcome.exception(), "result", None)
        raise


def _done_within(future: Future[T], seconds: float) -> bool:
    """Wait up to `seconds` for `future`, and return whether it is done."""
    if sys.platform != "win32":
        return bool(concurrent.futures.wait([future], seconds).done)
    deadline = time.monotonic() + seconds
    while not future.done() and time.monotonic() < deadline:
        concurrent.futures.wait([future], 0.1)  # Ctrl-C cannot interrupt a wait on Windows, so each is short
    return future.done()


async def on_shared_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Await `coroutine` on the shared loop, so that its connections outlive the caller's loop."""
    if _is_ours(asyncio.get_running_loop()):
        return await coroutine
    work = _Submission(coroutine)
    outcome = asyncio.wrap_future(work.outcome)
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        if work.cancel():
            await asyncio.wait([asyncio.gather(outcome, return_exceptions=True)], timeout=CLEAN_UP)
        raise


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class PerLoop(Generic[T]):
    """Keeps one client for each event loop, since a client's connections belong to the loop that opened them."""

    def __init__(self, make: Callable[[], T]) -> None:
        self.first = make()
        self._make = make
        self._made: dict[asyncio.AbstractEventLoop, T] = {}

    def here(self) -> T:
        """Return the client for the running loop."""
        loop = asyncio.get_running_loop()
        if not self._made:
            self._made[loop] = self.first
        elif loop not in self._made:
            self._made[loop] = self._make()
        return self._made[loop]


class _Submission(Generic[T]):
    """A coroutine that was handed to the shared loop. Until it has started, its `outcome` can be cancelled."""

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self.outcome: Future[T] = Future()
        self.loop = _shared_loop()
        self._coroutine = coroutine
        self.loop.call_soon_threadsafe(self._start)

    def cancel(self) -> bool:
        """Cancel the coroutine. Return whether it had started, and so will have an outcome."""
        if self.outcome.cancel():
            self._coroutine.close()
            return False
        self.loop.call_soon_threadsafe(lambda: self._task.cancel())
        return True

    def _start(self) -> None:
        if self.outcome.set_running_or_notify_cancel():
            self._task = self.loop.create_task(self._coroutine)
            self._task.add_done_callback(self._finish)

    def _finish(self, task: asyncio.Task[T]) -> None:
        try:
            self.outcome.set_result(task.result())
        except BaseException as error:
            self.outcome.set_exception(error)


def _shared_loop() -> asyncio.AbstractEventLoop:
    """Return our first loop that is not blocked. There is a second only if a user's async part blocks the first."""
    with _lock:
        number = 0
        while _loops.get((os.getpid(), number)) in _blocked:
            number += 1
        key = (os.getpid(), number)
        if key not in _loops:
            _loops[key] = asyncio.new_event_loop()
            threading.Thread(target=_keep_running, args=(_loops[key],), name="reflexion", daemon=True).start()
        return _loops[key]


def _is_ours(loop: asyncio.AbstractEventLoop) -> bool:
    return loop in list(_loops.values())


def _mark_blocked(loop: asyncio.AbstractEventLoop) -> None:
    """Mark `loop` as blocked, until it next runs."""
    _blocked.add(loop)
    loop.call_soon_threadsafe(_blocked.discard, loop)


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with suppress(KeyboardInterrupt, SystemExit):  # the task that raised it passes it on to its caller
            loop.run_forever()
