"""Running one command within limits on time and output, and leaving none of its processes behind."""

import asyncio
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from reflexion.core.limits import COMMAND_OUTPUT_BYTES
from reflexion.core.threads import call
from reflexion.parsing.files import PathLike


@dataclass(frozen=True)
class Outcome:
    """How a command ended. `limit` names the limit that it ran into, such as "the time limit of 10 s"."""

    status: int
    stdout: str
    stderr: str
    limit: str | None = None


async def run(
    argv: Sequence[str],
    *,
    seconds: float,
    cwd: PathLike | None = None,
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | None = None,
    most_output: int = COMMAND_OUTPUT_BYTES,
) -> Outcome:
    """Run `argv` in a session of its own. Without `stdin`, it gets a pipe that is closed to tell it to stop."""
    cancelled = threading.Event()

    def work() -> Outcome:
        with subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=stdin or subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr, limit = _collect(process, seconds, most_output, cancelled.is_set)
            finally:
                _stop(process)
        return Outcome(process.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"), limit)

    working = asyncio.ensure_future(call(work))
    try:
        return await asyncio.shield(working)
    except asyncio.CancelledError:
        cancelled.set()
        await asyncio.wait([working])  # the process must be gone before the caller removes its folder
        raise


def _collect(
    process: subprocess.Popen[bytes], seconds: float, most_output: int, cancelled: Callable[[], bool]
) -> tuple[bytearray, bytearray, str | None]:
    """Read the process's output until it ends. Return stdout, stderr, and the limit that it ran into, if any."""
    stdout = bytearray()
    stderr = bytearray()
    deadline = time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        for pipe, buffer in ((process.stdout, stdout), (process.stderr, stderr)):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ, buffer)
        while not cancelled():
            # A child may keep the pipes open, so stop once the command has ended and the pipes are drained.
            ended = process.poll() is not None
            if ended:
                timeout = 0.0
            elif selector.get_map():
                timeout = 0.05
            else:  # both pipes are closed, so the end is probably near
                timeout = 0.001
            ready = selector.select(timeout)
            for key, _ in ready:
                data = os.read(key.fd, 1 << 16)
                if data:
                    key.data.extend(data)
                else:
                    selector.unregister(key.fileobj)
            if ended and not ready:
                break
            if len(stdout) + len(stderr) > most_output:
                return stdout, stderr, f"the output limit of {most_output // 1_000_000} MB"
            if time.monotonic() > deadline:
                return stdout, stderr, f"the time limit of {seconds:g} s"
    return stdout, stderr, None


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Give a process that has a pipe two seconds to stop by itself, then kill its process group."""
    if process.stdin:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
