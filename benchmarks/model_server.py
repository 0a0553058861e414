"""The embedded model behind a chat-completions address on loopback, for libraries that cannot load it themselves."""

import asyncio
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from scripted_server import completion

from reflexion.core.budget import Usage
from reflexion.models import Local, Reply, Request
from reflexion.models.protocol import Turn

LONGEST_REPLY = 500


@contextmanager
def serving(seed: int):
    """The address, and a list that gets each request and its reply."""
    calls, model = [], Local()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = request_of(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), seed + len(calls))
            reply = asyncio.run(model.complete(request))
            calls.append((request, reply))
            body = completion(reply.text)
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", calls
        server.shutdown()


def request_of(body: dict, seed: int) -> Request:
    system = "\n\n".join(one["content"] for one in body["messages"] if one["role"] == "system")
    prompt, *later = (one["content"] for one in body["messages"] if one["role"] != "system")
    turns = tuple(Turn(Reply(said, Usage()), (heard,)) for said, heard in zip(later[::2], later[1::2], strict=True))
    return Request(
        prompt, system=system, turns=turns, max_tokens=LONGEST_REPLY, temperature=body.get("temperature"), seed=seed
    )
