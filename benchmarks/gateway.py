"""The gateway against its bare upstream: a loopback model with 200 ms of latency, and 10,000 shared examples.

Usage: python benchmarks/gateway.py BANKING77_FOLDER [latency] [streams] [memory]
The examples are Banking77's training messages, numbered and repeated. The requests are its test messages.
The gateway is `reflexion serve`, in a process of its own.
"""

import asyncio
import json
import random
import re
import statistics
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

from common import RESULTS

LATENCY = 0.2
EXAMPLES = 10_000


async def upstream(reader, writer):
    """Streams the last message back, word by word. With "now" in the request, it does not wait."""
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            request = json.loads(await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1])))
            await asyncio.sleep(0 if request.get("now") else LATENCY)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
            words = request["messages"][-1]["content"].split()
            deltas = [*({"delta": {"content": f"{word} "}} for word in words), {"delta": {}, "finish_reason": "stop"}]
            chunks = [{"id": "1", "choices": [delta], "messages": len(request["messages"])} for delta in deltas]
            for event in (*map(json.dumps, chunks), "[DONE]"):
                data = f"data: {event}\n\n".encode()
                writer.write(b"%x\r\n%s\r\n" % (len(data), data))
                if request.get("slowly"):
                    await asyncio.sleep(0.5)
            writer.write(b"0\r\n\r\n")
    except (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
        writer.close()


async def stream(port, token, text, **fields):
    """Return the seconds to the first chunk, and all the chunks. Plain sockets, so that the client costs little."""
    body = json.dumps({"model": "chat", "stream": True, "messages": [{"role": "user", "content": text}], **fields})
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    started = time.perf_counter()
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
    data = await reader.readuntil(b"data: {")
    first = time.perf_counter() - started
    data += await reader.readuntil(b"[DONE]")
    writer.close()
    return first, [json.loads(line) for line in re.findall(rb"data: (\{.*)", data)]


def messages_in(name):
    return [json.loads(line)["prompt"] for line in Path(sys.argv[1], name).read_text().splitlines()]


TRAINING, TEST = messages_in("train.jsonl"), random.Random(1).sample(messages_in("test.jsonl"), 1000)


def question(number):
    return TEST[number % len(TEST)]


def fill():
    from reflexion import Result, Task
    from reflexion.core.setting import digest_of
    from reflexion.memory import Lessons
    from reflexion.memory.kinds import work_of

    lessons = Lessons("store.db")
    run = Result("", Task("Hello"), check=digest_of("chat chat"))
    if not lessons.examples.list("*", limit=1):
        rows = ({"prompt": f"{TRAINING[n % len(TRAINING)]} ({n})", "answer": f"Answer {n}."} for n in range(EXAMPLES))
        lessons.import_(row | {"kind": "example", "work": work_of(run), "user": "*"} for row in rows)
        for number in range(5):
            lessons.add(f"Keep to house rule {number}.", task=TRAINING[number * 300], user="*")
    assert len(lessons.compare(run)[0].examples) == EXAMPLES  # this also stores their vectors


async def latency(port, bare_port, token, server):
    pairs = []
    for number in range(60):
        text = question(number + 1)
        pairs.append([await stream(one, token, text, user=f"user {number}") for one in (bare_port, port)])
        await asyncio.sleep(0.05)
    print(sum(ours[1][0]["messages"] > 2 for _, ours in pairs), "of 60 requests were given examples")
    bare, ours = (sorted(first for first, _ in column) for column in zip(*pairs, strict=True))
    print("\n| Time to the first chunk, 60 users | Bare, ms | Gateway, ms | Ratio |\n|---|---|---|---|")
    for name, pick in (("Median", statistics.median), ("95th percentile", lambda values: values[56])):
        print(f"| {name} | {pick(bare) * 1e3:.0f} | {pick(ours) * 1e3:.0f} | {pick(ours) / pick(bare):.2f} |")


async def streams(port, bare_port, token, server):
    texts = [f"{question(number)} number-{number}" for number in range(200)]
    replies = await asyncio.gather(*(stream(port, token, text, user=text[-10:], slowly=True) for text in texts))
    said = ["".join(one["choices"][0]["delta"].get("content", "") for one in chunks) for _, chunks in replies]
    whole = sum(got.split() == text.split() for got, text in zip(said, texts, strict=True))
    ids = {tuple({one["id"] for one in chunks}) for _, chunks in replies}
    with_examples = sum(chunks[0]["messages"] > 2 for _, chunks in replies)
    firsts = sorted(first for first, _ in replies)
    print(f"\n200 streams at once: {whole} whole, {sum(len(one) == 1 for one in ids)} with one id of their own,")
    print(
        f"{with_examples} with examples; first chunk after {firsts[100]:.1f} s at the median, {firsts[-1]:.1f} at most"
    )


async def memory(port, bare_port, token, server):
    async def one_after_another(numbers):
        for number in numbers:
            await stream(port, token, f"{question(number)} {number}", user=f"user {number % 2000}", now=True)

    print("\n| Requests | Memory, MB | Requests a second |\n|---|---|---|")
    for start in range(0, 10_000, 2000):
        started = time.perf_counter()
        await asyncio.gather(*(one_after_another(range(start + lane, start + 2000, 4)) for lane in range(4)))
        kilobytes = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
        print(
            f"| {start + 2000:,} | {kilobytes / 1024:.0f} | {2000 / (time.perf_counter() - started):.0f} |", flush=True
        )


async def main():
    from reflexion.server import tokens
    from reflexion.store import Store

    bare_port = (await asyncio.start_server(upstream, "127.0.0.1", 0, backlog=1024)).sockets[0].getsockname()[1]
    Path("chat.toml").write_text(f'model = "m"\nbase_url = "http://127.0.0.1:{bare_port}/v1"\nstore = "store.db"')
    token = tokens.create(Store("store.db"), None)
    command = [sys.executable, "-m", "reflexion", "serve", "--job", "chat.toml", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(next(found for line in server.stdout if (found := re.search(r"\.1:(\d+)", line)))[1])
            await asyncio.sleep(4)  # it loads the embedder and the examples
            await stream(port, token, question(0))
            for part in (latency, streams, memory):
                if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                    await part(port, bare_port, token, server)
        finally:
            server.terminate()


if __name__ == "__main__":
    (RESULTS / "gateway").mkdir(parents=True, exist_ok=True)
    with chdir(RESULTS / "gateway"):
        fill()
        asyncio.run(main())
