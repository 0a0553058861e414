"""The server behind the gateway. Requests and responses pass as they are, with no client library in between."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import httpx2

from reflexion.core.errors import ModelError, describe
from reflexion.models import http_client
from reflexion.models.servers import Endpoint
from reflexion.server.gateway.completions import encoded

EVENT_STREAM = "text/event-stream"
_PASSED_ON = ("content-type", "retry-after", "x-ratelimit-", "x-request-id", "x-should-retry")


class UpstreamDown(ModelError):
    """The upstream gave no response, or broke off. `status` is what the client is told."""

    def __init__(self, message: str, status: int = 502) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class UpstreamResponse:
    status: int
    headers: Mapping[str, str]
    pieces: AsyncIterator[bytes]

    @property
    def is_a_stream(self) -> bool:
        return self.status == 200 and self.headers.get("content-type", "").startswith(EVENT_STREAM)


class Upstream(Protocol):
    def send(self, body: dict[str, Any]) -> AbstractAsyncContextManager[UpstreamResponse]:
        """Send a chat request. Leaving the block cancels what is left of it."""

    async def close(self) -> None: ...


class ServerUpstream:
    """An OpenAI-compatible server. `defaults` are for the fields that a request leaves out."""

    def __init__(self, endpoint: Endpoint, defaults: Mapping[str, Any], timeout: float) -> None:
        self._endpoint = endpoint
        self._defaults = defaults
        self._timeout = httpx2.Timeout(timeout, connect=5)
        self._client = http_client.for_a_provider()

    @asynccontextmanager
    async def send(self, body: dict[str, Any]) -> AsyncIterator[UpstreamResponse]:
        endpoint = self._endpoint
        defaults = dict(self._defaults)
        if "max_completion_tokens" in body:
            defaults.pop("max_tokens", None)
        content = encoded({**defaults, **body, "model": endpoint.model})
        headers = {"Content-Type": "application/json", **endpoint.headers}
        try:
            async with self._client.stream(
                "POST", endpoint.url, content=content, headers=headers, timeout=self._timeout
            ) as response:
                passed_on = {name: value for name, value in response.headers.items() if name.startswith(_PASSED_ON)}
                pieces: AsyncIterator[bytes] = response.aiter_bytes()
                if response.status_code >= 400:
                    pieces = self._without_the_key(pieces)
                yield UpstreamResponse(response.status_code, passed_on, pieces)
        except httpx2.ReadTimeout as error:
            raise UpstreamDown("the upstream did not answer in time", 504) from error
        except (httpx2.HTTPError, http_client.HugeResponse) as error:
            cause = describe(error).partition(":")[0]  # the rest may hold the upstream's address
            raise UpstreamDown(f"the upstream could not be reached, or broke off ({cause})") from error

    async def close(self) -> None:
        await self._client.aclose()

    async def _without_the_key(self, pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Some servers quote the key that they refuse."""
        body = b"".join([piece async for piece in pieces])
        if len(self._endpoint.key) >= 8:
            body = body.replace(self._endpoint.key.encode(), b"[the upstream's key]")
        yield body
