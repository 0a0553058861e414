import asyncio
import time
from types import SimpleNamespace

import pytest

from reflexion.models import rate_limits


@pytest.fixture(autouse=True)
def _no_limit_from_another_test():
    rate_limits.rate_limit_of.cache_clear()


@pytest.fixture
def pauses(monkeypatch):
    """The seconds of each sleep. They pass at once, on a clock that only sleeping moves."""
    waited, sleep, start = [], asyncio.sleep, round(time.monotonic())
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(waited.append(seconds) or 0) if seconds else sleep(0))
    clock = SimpleNamespace(monotonic=lambda: start + sum(waited) * (1 + 1e-9))
    monkeypatch.setattr(rate_limits, "time", clock)
    return waited
