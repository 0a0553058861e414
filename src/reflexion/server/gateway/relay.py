"""The actor of a gateway's run: it passes the request to the upstream, and the reply to the client."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from reflexion.core import ambient, conversation
from reflexion.core.budget import NOTHING, Usage
from reflexion.core.errors import ModelError
from reflexion.core.events import Call
from reflexion.core.limits import REPLY_CHARACTERS
from reflexion.core.result import Result
from reflexion.core.text import clip, shorten
from reflexion.core.values import OBSERVATION, Brief, Step, action_step
from reflexion.models import Model
from reflexion.models.protocol import quote
from reflexion.models.refusals import words_of
from reflexion.parsing.replies import without_thinking
from reflexion.server.gateway import completions
from reflexion.server.gateway.client import Client
from reflexion.server.gateway.completions import Completion
from reflexion.server.gateway.requests import ChatRequest
from reflexion.server.gateway.upstream import Upstream, UpstreamDown, UpstreamResponse

_TOKENS_OF_AN_ATTACHMENT = 800


@dataclass(frozen=True)
class _WholeReply:
    headers: Mapping[str, str]
    data: dict[str, Any]


class Relay:
    """Serves one request. A stream goes out as it comes, and a plain reply waits for `deliver`."""

    def __init__(
        self, request: ChatRequest, client: Client, upstream: Upstream, model: Model, instructions: str
    ) -> None:
        self.instructions = instructions
        self.answers_once = request.is_a_stream
        self.has_called_tools = False
        self._request = request
        self._client = client
        self._upstream = upstream
        self._model = model
        self.run_id = ""
        self._replies: dict[int, _WholeReply] = {}
        self._usages: list[dict[str, Any]] = []

    async def __call__(self, brief: Brief) -> str:
        for result in self._request.tools_used:
            ambient.record(Step("action", "(a tool that the client called)"))
            ambient.record(Step("observation", clip(conversation.text_of(result), OBSERVATION)))
        body = self._request.for_the_upstream(brief, self.instructions)
        completion = Completion()
        started = time.monotonic()
        try:
            async with self._upstream.send(body) as response:
                if response.is_a_stream:
                    await self._pass_on_the_stream(response, completion)
                else:
                    await self._take_the_whole_reply(response, completion, brief.attempt)
        finally:
            if completion.pieces or completion.calls or completion.usage:  # also what a client that left has cost
                self._book(body, completion, time.monotonic() - started)
        self.has_called_tools = bool(completion.calls)
        for call in completion.calls.values():
            ambient.record(action_step(call["name"], clip(call["arguments"], OBSERVATION)))
        return without_thinking(completion.text[:REPLY_CHARACTERS])

    async def deliver(self, result: Result) -> None:
        """Send the run's answer, with the usage of the whole run, unless the client has its response already."""
        if not self._replies or self._client.served.is_set():
            return
        reply = self._replies.get(result.attempt) or self._replies[max(self._replies)]
        data = reply.data | {"id": self.run_id}
        others = sum((usage for role, usage in result.usage.items() if role != "actor"), NOTHING)
        usages = self._usages.copy()
        if others.tokens:
            usages.append(completions.as_openai_usage(others))
        if len(usages) > 1:
            data["usage"] = None
            for usage in usages:
                data["usage"] = completions.added_up(data["usage"], usage)
        await self._client.respond(200, reply.headers, completions.encoded(data))

    async def _take_the_whole_reply(self, response: UpstreamResponse, completion: Completion, attempt: int) -> None:
        body = b"".join([piece async for piece in response.pieces])
        data = completions.json_object(body)
        if response.status != 200 or not data or not data.get("choices"):
            if not self._replies:  # after an earlier attempt, the client is better served by that
                await self._client.respond(response.status, response.headers, body)
            words = shorten(words_of(data or body[:1000].decode(errors="replace")), 300)
            raise ModelError(f"the upstream answered {response.status} ({words})")
        completion.add(data)
        self._replies[attempt] = _WholeReply(response.headers, data)
        self._usages.append(completion.usage)

    async def _pass_on_the_stream(self, response: UpstreamResponse, completion: Completion) -> None:
        await self._client.start(200, {**response.headers, "x-accel-buffering": "no"})  # or nginx would hold it back
        unfinished = b""
        async for piece in response.pieces:
            *lines, unfinished = (unfinished + piece).split(b"\n")
            if not lines:
                continue
            data = b"".join(self._with_our_id(line, completion) + b"\n" for line in lines)
            if any(line.removeprefix(b"data:").strip() == b"[DONE]" for line in lines):
                await self._client.write(data.rstrip() + b"\n\n", is_the_end=True)
            else:
                await self._client.write(data)
        rest = self._with_our_id(unfinished, completion)
        if completion.error:
            await self._client.write(rest, is_the_end=True)
            raise ModelError(f"the upstream's stream ended in an error ({shorten(words_of(completion.error), 300)})")
        if not completion.finish_reason and not self._client.served.is_set():
            raise UpstreamDown("the upstream's stream broke off")
        await self._client.write(rest, is_the_end=True)

    def _with_our_id(self, line: bytes, completion: Completion) -> bytes:
        """Read one line of a stream, and return it with the run's id if it is a chunk."""
        if not line.startswith(b"data:"):
            return line
        chunk = completions.json_object(line.removeprefix(b"data:"))
        if chunk is None:
            return line
        completion.add(chunk)
        if "choices" not in chunk and "id" not in chunk:
            return line
        return b"data: " + completions.encoded(chunk | {"id": self.run_id})

    def _book(self, body: dict[str, Any], completion: Completion, seconds: float) -> None:
        usage = completion.spent() or _estimated(body, completion)
        asked = clip(conversation.text_of(body["messages"][-1]), OBSERVATION)
        reply = clip(completion.text, REPLY_CHARACTERS)
        call = Call(self._model.name, "", asked, reply, seconds, completion.finish_reason == "length")
        ambient.book(replace(usage, cost=quote(self._model, usage)), call)


def _estimated(body: dict[str, Any], completion: Completion) -> Usage:
    """Reckon four characters to a token. A stream has its usage only if the client asks for it."""
    messages = body["messages"]
    characters = sum(len(conversation.text_of(message)) for message in messages) + len(json.dumps(body.get("tools")))
    attachments = sum(len(conversation.attachments_of(message)) for message in messages)
    written = len(completion.text) + sum(len(call["arguments"]) for call in completion.calls.values())
    return Usage(characters // 4 + attachments * _TOKENS_OF_AN_ATTACHMENT, written // 4 + 1)
