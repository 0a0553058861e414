"""Going on without a store that is down or too slow."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

from reflexion.core.errors import StoreError, Unavailable
from reflexion.core.threads import call

T = TypeVar("T")

_AT_ONCE = 4
REST = 5.0  # seconds for which a store that has failed is left alone


class Impatient:
    """Asks the store, and waits at most `seconds`. After a failure it does not ask for a while, and fails at once.

    Requests take turns, and only their own turn is timed. So a burst of them is not mistaken for an outage.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._failed_at = -math.inf
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def ask(self, function: Callable[..., T], *arguments: Any) -> T:
        async with self._turns:
            return await self._ask_now(function, *arguments)

    async def _ask_now(self, function: Callable[..., T], *arguments: Any) -> T:
        if time.monotonic() - self._failed_at < REST:
            raise Unavailable("the store failed a moment ago")
        try:
            return await asyncio.wait_for(call(function, *arguments), self._seconds)
        except TimeoutError:
            self._failed_at = time.monotonic()
            raise Unavailable(f"the store did not answer within {self._seconds:g} s") from None
        except StoreError:
            self._failed_at = time.monotonic()
            raise
