"""Delivers events to sinks in a thread, so that a sink which waits holds up its own run and not the event loop."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context, copy_context

from reflexion.core.threads import in_thread, running_loop


class Outbox:
    """Makes deliveries one at a time, in the order in which they were put. Nested runs share their parent's."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Context, Callable[[], None]]] = deque()
        self._thread: Future[None] | None = None
        self._thread_id: int | None = None
        self._lock = threading.Lock()

    @property
    def is_delivering_here(self) -> bool:
        """Whether the caller is a sink."""
        return self._thread_id == threading.get_ident()

    def put(self, delivery: Callable[[], None]) -> None:
        """Queue `delivery`, which must not raise."""
        with self._lock:
            self._waiting.append((copy_context(), delivery))
            if self._thread is None:
                self._thread = in_thread(self._deliver_all)

    def wait_unless_async(self) -> None:
        """Block until all has been delivered. On an event loop, do nothing."""
        thread = self._thread
        if thread and not running_loop():
            thread.result()

    async def wait(self) -> None:
        """Return once all has been delivered. If this is cancelled, the deliveries go on."""
        thread = self._thread
        if thread:
            await asyncio.wrap_future(thread)

    def _deliver_all(self) -> None:
        self._thread_id = threading.get_ident()
        while True:
            with self._lock:
                if not self._waiting:
                    self._thread = None
                    self._thread_id = None
                    return
                context, delivery = self._waiting.popleft()
            context.run(delivery)
