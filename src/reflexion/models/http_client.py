"""The HTTP client that every hosted model and embedder is given."""

from collections.abc import AsyncIterator, Collection
from contextlib import aclosing
from functools import partial
from typing import Any

import httpx2

_MEGABYTES = 32  # twice what the longest reply takes as a stream of events
_TIMEOUT = httpx2.Timeout(600, connect=5)
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
_ORDINARY_HEADERS = ("accept", "authorization", "connection", "content-", "host", "user-agent", "x-stainless-")


class HugeResponse(Exception):
    """A response is larger than any reply could be."""


def for_a_provider() -> httpx2.AsyncClient:
    """Return a client that gives up on a huge response. The providers' SDKs would read all of it into memory."""
    return httpx2.AsyncClient(timeout=_TIMEOUT, limits=_LIMITS, event_hooks={"response": [_limit_size]})


def for_a_server(own_headers: Collection[str]) -> httpx2.AsyncClient:
    """Return a client like a provider's, which sends only ordinary headers and those named in `own_headers`.

    OpenAI's SDK adds headers from the OPENAI_ variables. They are meant for OpenAI, and may hold a key.
    """
    allowed = {name.lower() for name in own_headers}

    async def drop_others(request: httpx2.Request) -> None:
        for name in list(request.headers):
            if name not in allowed and not name.startswith(_ORDINARY_HEADERS):
                del request.headers[name]

    client = for_a_provider()
    client.event_hooks["request"].append(drop_others)
    return client


async def _limit_size(response: Any) -> None:
    # The limit is on the unpacked bytes, because the raw stream may be compressed.
    response.aiter_bytes = partial(_limited, response.aiter_bytes)


async def _limited(read: Any, *arguments: Any, **options: Any) -> AsyncIterator[bytes]:
    size = 0
    async with aclosing(read(*arguments, **options)) as chunks:
        async for chunk in chunks:
            size += len(chunk)
            if size > _MEGABYTES * 1_000_000:
                raise HugeResponse(f"it is over {_MEGABYTES} MB")
            yield chunk
