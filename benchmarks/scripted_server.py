"""A chat-completions server on loopback that answers anything, never twice alike. Usage: scripted_server.py LATENCY"""

import asyncio
import itertools
import json
import re
import subprocess
import sys
from contextlib import contextmanager, suppress

NUMBERS = itertools.count()


@contextmanager
def serving(latency: float = 0):
    """The address of a server in a process of its own, so that its work counts for nobody."""
    with subprocess.Popen([sys.executable, __file__, str(latency)], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def reply_to(request: str) -> str:
    text = f"Count both lamps before adding the desk, as on line {next(NUMBERS)}."
    if "<advice>" in request:  # dspy's own format
        return f'<discussion>\n{text}\n</discussion>\n<advice><entry key="self">{text}</entry></advice>'
    return f"<answer>\n{text}\n</answer>" if "<answer>" in request else text


def completion(text: str) -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
    return json.dumps(head | {"choices": [choice], "usage": usage}).encode()


async def answer(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            length = re.search(rb"(?i)content-length: *(\d+)", await reader.readuntil(b"\r\n\r\n"))
            request = (await reader.readexactly(int(length[1]))).decode()
            body = completion(reply_to(request))
            await asyncio.sleep(float(sys.argv[1]))
            head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            writer.write(head.encode() + body)
    writer.close()


async def main():
    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=4096)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
