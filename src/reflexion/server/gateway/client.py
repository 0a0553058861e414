"""The connection to the client that sent a chat request."""

import asyncio
from collections.abc import Mapping

from starlette.types import Receive, Send

from reflexion.server.gateway.completions import encoded
from reflexion.server.replies import openai_error


class Client:
    """Sends one response, whole or in pieces. It is `served` once it has all that it needs."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._has_started = False
        self.served = asyncio.Event()

    async def wait_until_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def start(self, status: int, headers: Mapping[str, str]) -> None:
        self._has_started = True
        raw = [(name.encode(), value.encode("latin-1", "replace")) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": status, "headers": raw})

    async def write(self, data: bytes, *, is_the_end: bool = False) -> None:
        if self.served.is_set():
            return
        if is_the_end:
            self.served.set()  # before the client can have it, and so leave
        await self._send({"type": "http.response.body", "body": data, "more_body": not is_the_end})

    async def respond(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        if not self._has_started:
            await self.start(status, {**headers, "content-length": str(len(body))})
            await self.write(body, is_the_end=True)

    async def fail(self, status: int, message: str) -> None:
        """Send an error in OpenAI's shape. A stream that has begun gets it as its last event."""
        error = encoded(openai_error(status, message))
        if self._has_started:
            await self.write(b"\ndata: " + error + b"\n\n", is_the_end=True)
        else:
            await self.respond(status, {"content-type": "application/json"}, error)
