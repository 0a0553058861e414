import asyncio

import pytest
from support import eventually, is_good

from reflexion import Reflexion, reflectors


@pytest.fixture
def cancel_after_a_call(server):
    """Cancels a run during its first model call, and gives the agent's thread time to go on."""

    async def cancel(actor):
        run = asyncio.create_task(Reflexion(actor, is_good, reflectors.Retry()).run("t"))
        await asyncio.to_thread(eventually, lambda: server.requests)
        run.cancel()
        await asyncio.wait([run])
        assert run.cancelled()
        await asyncio.sleep(0.7)

    return lambda actor: asyncio.run(cancel(actor))
