"""The embedded model behind one chat-completions address, on which every library in the race is counted alike.

Replies are kept, so a race that was stopped goes over its earlier calls at no cost. The model has no tools of its own:
it is told of them, and held by a grammar to one valid call.
"""

import asyncio
import hashlib
import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer

from common import Results

from reflexion import Example
from reflexion.memory.embedders import MiniLM
from reflexion.models import Local, Request

LONGEST_REPLY = 1000
CONTEXT = 16_384


@dataclass
class Meter:
    """`seconds` are those that the model took, now or when the reply was first made."""

    tokens: int = 0
    calls: int = 0
    seconds: float = 0.0
    replies: Results = field(default_factory=lambda: Results("race-replies"))

    def answer(self, body: dict) -> dict:
        request = request_of(body)
        key = hashlib.sha256(repr(request).encode()).hexdigest()
        if key not in self.replies.rows:
            start = time.monotonic()
            reply = asyncio.run(Local(context=CONTEXT).complete(request))
            usage = {"prompt_tokens": reply.usage.input_tokens, "completion_tokens": reply.usage.output_tokens}
            self.replies.add(key, text=reply.text, cut_off=reply.cut_off, usage=usage, seconds=time.monotonic() - start)
        kept = self.replies.rows[key]
        tokens = sum(kept["usage"].values())
        self.tokens += tokens
        self.calls += 1
        self.seconds += kept["seconds"]
        message = {"role": "assistant", "content": kept["text"]}
        ending = "length" if kept["cut_off"] else "stop"
        if body.get("tools") and not kept["cut_off"]:
            call = json.loads(kept["text"], strict=False)
            function = {"name": call["tool"], "arguments": json.dumps(call["arguments"])}
            message |= {"content": None, "tool_calls": [{"id": key[:9], "type": "function", "function": function}]}
            ending = "tool_calls"
        choice = {"index": 0, "message": message, "finish_reason": ending}
        head = {"id": key[:9], "object": "chat.completion", "created": 1, "model": "granite"}
        return head | {"choices": [choice], "usage": kept["usage"] | {"total_tokens": tokens}}


@contextmanager
def serving(meter: Meter):
    """Beside chats, `/embed` gives MiniLM's vectors and `/spent` the tokens so far."""
    routes = {
        "completions": meter.answer,
        "embed": lambda texts: MiniLM()(texts).tolist(),
        "spent": lambda nothing: meter.tokens,
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(routes[self.path.rpartition("/")[2]](request)).encode()
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def request_of(body: dict) -> Request:
    system = [text_of(one) for one in body["messages"] if one["role"] in ("system", "developer")]
    turns = [""]  # the user's and the model's, by turns
    for message in body["messages"]:
        if message["role"] == "assistant":
            turns += [text_of(message), ""]
        elif message["role"] in ("user", "tool"):
            turns[-1] = f"{turns[-1]}\n\n{text_of(message)}".strip()
    schema = (body.get("response_format") or {}).get("json_schema", {}).get("schema")
    if body.get("tools"):
        tools = [tool["function"] for tool in body["tools"]]
        system.append(f'Reply with one call, as {{"tool": NAME, "arguments": ...}}. The tools:\n{json.dumps(tools)}')
        schema = schema_of_a_call(tools)
    return Request(
        turns[-1],
        system="\n\n".join(system),
        examples=tuple(map(Example, turns[:-1:2], turns[1::2])),
        max_tokens=min(body.get("max_tokens") or body.get("max_completion_tokens") or LONGEST_REPLY, LONGEST_REPLY),
        temperature=body.get("temperature") or 0,
        seed=1,
        schema=schema,
    )


def text_of(message: dict) -> str:
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    if calls:
        return "\n".join(f'{{"tool": "{call["name"]}", "arguments": {call["arguments"]}}}' for call in calls)
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def schema_of_a_call(tools: list[dict]) -> dict:
    definitions = {}
    calls = []
    for tool in tools:
        arguments = dict(tool["parameters"])
        definitions |= arguments.pop("$defs", {})
        properties = {"tool": {"const": tool["name"]}, "arguments": arguments}
        calls.append({"type": "object", "properties": properties, "required": list(properties)})
    return {"anyOf": calls, "$defs": definitions}
