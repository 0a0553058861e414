"""Running one command on Linux or macOS, and leaving none of its processes behind."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

from reflexion.parsing.files import PathLike
from reflexion.sandbox.outcome import Outcome, output_limit, time_limit

assert sys.platform != "win32"


def run(
    argv: Sequence[str],
    *,
    seconds: float,
    cwd: PathLike | None,
    env: Mapping[str, str] | None,
    stdin: IO[bytes] | None,
    most_output: int,
    cancelled: Callable[[], bool],
) -> Outcome:
    """Run `argv` in a session of its own. Without `stdin`, it gets a pipe that is closed to tell it to stop."""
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
            stdout, stderr, limit = _collect(process, seconds, most_output, cancelled)
        finally:
            _stop(process)
    return Outcome(process.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"), limit)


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
                return stdout, stderr, output_limit(most_output)
            if time.monotonic() > deadline:
                return stdout, stderr, time_limit(seconds)
    return stdout, stderr, None


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Give a process that has a pipe two seconds to stop by itself, then kill its process group."""
    if process.stdin:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
