"""Waiting out a rate limit. All the requests of a process to one model slow down together."""

import asyncio
import random
import threading
import time
from functools import cache

PATIENCE = 600  # seconds of nothing but refusals, after which a request fails
MOST_REFUSALS = 50  # of one request, while others get through
FIRST_PAUSE = 1.0  # seconds, where the server names no wait
_LONGEST_PAUSE = 30
_WIDEST_GAP = 2  # seconds between two requests, however long the pause was


class RateLimit:
    """Each refusal holds back all requests for a pause, which doubles. Each answer halves it, until it is gone.

    After a pause, requests start one at a time, so that they do not all run into the limit again.
    """

    def __init__(self) -> None:
        self._pause = 0.0
        self._opens_at = 0.0
        self._slowed_at = 0.0
        self._refusing_since: float | None = None
        self._lock = threading.Lock()

    async def wait(self) -> float:
        """Wait for a turn, and return the time at which it came."""
        while True:
            with self._lock:
                now = time.monotonic()
                remaining = self._opens_at - now
                if remaining <= 0:
                    self._opens_at = now + min(self._pause, _WIDEST_GAP)
                    return now
            await asyncio.sleep(remaining)

    def refused(self, sent_at: float, asked_wait: float | None) -> float:
        """Slow down, and return for how many seconds the server has answered nothing."""
        with self._lock:
            now = time.monotonic()
            has_been_idle = now - self._opens_at > PATIENCE
            if self._refusing_since is None or has_been_idle:
                self._refusing_since = now
            if sent_at >= self._slowed_at:  # requests that were under way together count as one refusal
                self._pause = min(max(2 * self._pause, FIRST_PAUSE), _LONGEST_PAUSE)
                self._slowed_at = now
            pause = asked_wait or self._pause * random.uniform(0.75, 1.25)
            self._opens_at = max(self._opens_at, now + pause)
            return now - self._refusing_since

    def answered(self) -> None:
        with self._lock:
            self._refusing_since = None
            self._pause /= 2
            if self._pause < FIRST_PAUSE / 16:
                self._pause = 0.0


@cache
def rate_limit_of(address: str, model: str) -> RateLimit:
    """Return the limit that the actor, the critic and the judge share if they use the same model."""
    return RateLimit()
