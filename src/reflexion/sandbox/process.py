"""Running one command within limits on time and output, and leaving none of its processes behind."""

import asyncio
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import IO

from reflexion.core.limits import COMMAND_OUTPUT_BYTES
from reflexion.core.threads import call
from reflexion.parsing.files import PathLike
from reflexion.sandbox.outcome import Outcome


async def run(
    argv: Sequence[str],
    *,
    seconds: float,
    cwd: PathLike | None = None,
    env: Mapping[str, str] | None = None,
    stdin: IO[bytes] | None = None,
    most_output: int = COMMAND_OUTPUT_BYTES,
) -> Outcome:
    """Run `argv`, which on Windows may be a whole command line. If this is cancelled, the command is stopped."""
    if sys.platform == "win32":
        from reflexion.sandbox import windows_process as system
    else:
        from reflexion.sandbox import posix_process as system

    cancelled = threading.Event()

    def work() -> Outcome:
        return system.run(
            argv, seconds=seconds, cwd=cwd, env=env, stdin=stdin, most_output=most_output, cancelled=cancelled.is_set
        )

    working = asyncio.ensure_future(call(work))
    try:
        return await asyncio.shield(working)
    except asyncio.CancelledError:
        cancelled.set()
        await asyncio.wait([working])  # the process must be gone before the caller removes its folder
        raise
