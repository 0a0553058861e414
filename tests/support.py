"""Helpers for the tests: a chat server on loopback, and ready-made values."""

import asyncio
import json
import os
import re
import shutil
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from reflexion import Attempt, Brief, Reflexion, Task, Trial, Verdict
from reflexion.core.contracts import judge, prepare

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "benchmarks/README.md"]
TINY_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
WRONG, RIGHT = "def add(a, b):\n    return a - b", "def add(a, b):\n    return a + b"
PNG = b"\x89PNG\r\n\x1a\n" + b"pixels" * 4
ADVICE = "The function subtracts b from a. Use the plus operator instead."


@dataclass
class Response:
    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    delay: float = 0


def completion(text, finish_reason="stop", usage=(20, 10)):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    body = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Response(body=body)


def tool_calls(*calls):
    """A reply that calls tools. Each call is a name and its arguments."""
    response = completion(None, "tool_calls")
    response.body["choices"][0]["message"]["tool_calls"] = [
        {
            "id": f"call_{uuid.uuid4().hex}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for name, given in calls
    ]
    return response


def chunk(finish_reason=None, **delta):
    """One event of a stream."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    data = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
    return f"data: {json.dumps(data)}\n\n".encode()


def streamed(*pieces):
    return Response(body=(piece for piece in pieces))


def refusal(status, message, **headers):
    return Response(status, {"error": {"message": message}}, {k.replace("_", "-"): v for k, v in headers.items()})


class Loopback:
    """A real HTTP server on 127.0.0.1, for the length of a `with` block. `respond` answers each request."""

    def __enter__(self):
        respond = self.respond

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def answer(self):
                response = respond(self)
                time.sleep(response.delay)
                if isinstance(response.body, Iterator):
                    self.stream(response)
                    return
                body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
                headers = {"Content-Type": "application/json", "Content-Length": len(body), **response.headers}
                self.close_connection = headers["Content-Length"] != len(body) and self.command != "HEAD"
                self.send_response(response.status)
                for name, value in headers.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

            def stream(self, response):
                self.send_response(response.status)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Connection", "close")
                self.end_headers()
                with closing(response.body):
                    for piece in response.body:
                        self.wfile.write(piece)

            do_GET = do_HEAD = do_POST = answer

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256  # with the default of 5, some of many callers at once are cut off

        self._http = Server(("127.0.0.1", 0), Handler)
        self._http.handle_error = lambda *_: None  # a client that gave up
        self.address = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


class LoopbackServer(Loopback):
    """Answers chat requests from `script`: texts, Responses, or functions of the request. The last one repeats."""

    def __init__(self):
        self.script, self.requests, self.headers, self.paths = ["ok"], [], [], []

    @property
    def url(self):
        return f"{self.address}/v1"

    @property
    def options(self):
        return ("--model", "m", "--base-url", self.url)

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def respond(self, handler):
        if len(body := handler.rfile.read(size := int(handler.headers.get("Content-Length", 0)))) < size:
            raise ConnectionError("the client was killed before it had asked")
        request = json.loads(body or "{}")
        self.requests.append(request)
        self.headers.append(handler.headers)
        self.paths.append(handler.path)
        line = self.script[min(len(self.requests), len(self.script)) - 1]
        line = line(request) if callable(line) else line
        return line if isinstance(line, Response) else completion(line)


def once(actor, task="a task", evaluator=lambda task, attempt: True, **options):
    """The result of one attempt by `actor`."""
    return Reflexion(actor, evaluator, lambda trials: None, **{"attempts": 1, **options}).run_sync(task)


def steps_of(result):
    return [str(step) for trial in result.trials for step in trial.attempt.steps]


def verdict_on(evaluator, output, target=None, steps=()):
    async def evaluate():
        task = Task("a task", target=target)
        await prepare(task, evaluator)
        return await judge(evaluator, task, Attempt(output, tuple(steps)))

    return asyncio.run(evaluate())


def trial(output="an output", feedback="", score=0.0, steps=(), reflection=None, task="a task"):
    return Trial(Brief(Task(task)), Attempt(output, tuple(steps)), Verdict(False, score, feedback), reflection)


def outputs(*values):
    """An actor that gives `values` in turn, raises those that are exceptions, and keeps its briefs."""

    def actor(brief):
        actor.briefs.append(brief)
        if isinstance(value := values[brief.attempt - 1], BaseException):
            raise value
        return value

    actor.briefs = []
    return actor


def is_good(task, attempt):
    return Verdict(attempt.output == "good", feedback=f"{attempt.output} is not good")


def numbered(trials):
    return f"note {len(trials)}"


def code_blocks(language, markdown):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", markdown)


def lacking(advice):
    """Skip the test, or in CI fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)


def needs(program):
    if not shutil.which(program):
        lacking(f"install {program}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def processes_with(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path.parent.name] * (marker.encode() in path.read_bytes())
        except OSError:
            continue
    return found
