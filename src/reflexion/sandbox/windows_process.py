"""Running one command on Windows, and leaving none of its processes behind."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

from reflexion.parsing.files import PathLike
from reflexion.sandbox import windows_job
from reflexion.sandbox.outcome import Outcome, output_limit, time_limit

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4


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
    """Run `argv` in a job of its own. Its output goes to files, because Windows cannot wait for several pipes."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        with windows_job.new_job() as job:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=_environment(env),
                stdin=stdin or subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                # It is suspended until it is in the job, so that no child of it starts outside.
                creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP,
            )
            try:
                windows_job.resume_in(job, process.pid)
                limit = _watch(process, (stdout, stderr), seconds, most_output, cancelled)
            finally:
                process.kill()
        return Outcome(process.wait(), _text_of(stdout, most_output), _text_of(stderr, most_output), limit)


def _environment(env: Mapping[str, str] | None) -> dict[str, str]:
    """Return `env` with what Windows programs cannot start without, and with Python set to read and write UTF-8."""
    if env is None:
        env = os.environ
    needed = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT") if name in os.environ}
    given = {name.upper(): value for name, value in env.items()}
    return {"PYTHONUTF8": "1", **needed, **given}


def _watch(
    process: subprocess.Popen[bytes],
    outputs: Sequence[IO[bytes]],
    seconds: float,
    most_output: int,
    cancelled: Callable[[], bool],
) -> str | None:
    """Wait until the process ends or runs into a limit. Return that limit, if any."""
    deadline = time.monotonic() + seconds
    while not cancelled():
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
        if sum(os.fstat(file.fileno()).st_size for file in outputs) > most_output:
            return output_limit(most_output)
        if process.returncode is not None:
            break
        if time.monotonic() > deadline:
            return time_limit(seconds)
    return None


def _text_of(file: IO[bytes], most_output: int) -> str:
    """Read a command's output as UTF-8, or else in the console's code page, which Windows' own programs use."""
    file.seek(0)
    data = file.read(most_output)
    try:
        text = data.decode()
    except UnicodeDecodeError:
        text = data.decode("oem", errors="replace")
    return text.replace("\r\n", "\n")
