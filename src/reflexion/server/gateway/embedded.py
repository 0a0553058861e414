"""The embedded model as the gateway's upstream."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from reflexion.core import conversation
from reflexion.core.errors import InputError
from reflexion.core.threads import in_thread
from reflexion.models import Local
from reflexion.server.gateway.completions import Completion, encoded
from reflexion.server.gateway.upstream import EVENT_STREAM, UpstreamResponse
from reflexion.server.replies import openai_error

# llama.cpp has many more, some of which name files or replace the chat template.
_FIELDS = (
    *("frequency_penalty", "logit_bias", "max_completion_tokens", "max_tokens", "presence_penalty"),
    *("response_format", "seed", "stop", "temperature", "top_p"),
)
_JSON = {"content-type": "application/json"}


class EmbeddedUpstream:
    """It always has the model stream, because only then can a request that its client has left be stopped."""

    def __init__(self, model: Local, defaults: Mapping[str, Any]) -> None:
        self._model = model
        self._defaults = defaults

    @asynccontextmanager
    async def send(self, body: dict[str, Any]) -> AsyncIterator[UpstreamResponse]:
        if body.get("tools") or any(map(conversation.attachments_of, body["messages"])):
            raise InputError("the embedded model takes neither tools nor images; leave them out, or name a server")
        settings = {name: value for name, value in {**self._defaults, **body}.items() if name in _FIELDS}
        messages = [(_role_of(message), conversation.text_of(message)) for message in body["messages"]]
        abandoned = threading.Event()
        chunks = self._chunks(messages, settings, abandoned)
        try:
            first = await anext(chunks, {"error": {"message": "the embedded model gave no reply"}})
            if first.get("error"):
                refusal = openai_error(400, str(first["error"].get("message")))
                yield UpstreamResponse(400, _JSON, _as_one_piece(refusal))
            elif body.get("stream"):
                yield UpstreamResponse(200, {"content-type": EVENT_STREAM}, _as_events(first, chunks))
            else:
                yield UpstreamResponse(200, _JSON, _as_one_piece(await self._whole(first, chunks)))
        finally:
            abandoned.set()

    async def close(self) -> None:
        """Do nothing, since the model stays loaded for the process."""

    async def _chunks(
        self, messages: list[tuple[str, str]], settings: dict[str, Any], abandoned: threading.Event
    ) -> AsyncIterator[dict[str, Any]]:
        loop = asyncio.get_running_loop()
        queue: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()

        def put(chunk: dict[str, Any] | None) -> None:
            if not abandoned.is_set():
                loop.call_soon_threadsafe(queue.put_nowait, chunk)

        work = in_thread(self._model.stream, messages, settings, put, abandoned)
        work.add_done_callback(lambda _: put(None))
        while chunk := await queue.get():
            chunk.pop("timings", None)
            yield chunk | {"model": self._model.name}  # and not the path of its file
        work.result()

    async def _whole(self, first: dict[str, Any], others: AsyncIterator[dict[str, Any]]) -> dict[str, Any]:
        completion = Completion()
        completion.add(first)
        async for chunk in others:
            completion.add(chunk)
        if completion.error:
            return {"error": completion.error}
        message = {"role": "assistant", "content": completion.text}
        choice = {"index": 0, "message": message, "finish_reason": completion.finish_reason}
        head = {"object": "chat.completion", "created": int(time.time()), "model": self._model.name}
        return head | {"choices": [choice], "usage": completion.usage}


def _role_of(message: conversation.Message) -> str:
    if message["role"] in conversation.INSTRUCTING:
        return "system"
    return "assistant" if message["role"] == "assistant" else "user"


async def _as_one_piece(data: dict[str, Any]) -> AsyncIterator[bytes]:
    yield encoded(data)


async def _as_events(first: dict[str, Any], others: AsyncIterator[dict[str, Any]]) -> AsyncIterator[bytes]:
    yield b"data: " + encoded(first) + b"\n\n"
    async for chunk in others:
        yield b"data: " + encoded(chunk) + b"\n\n"
    yield b"data: [DONE]\n\n"
