"""The first process in a sandbox: it starts the command, watches it, and ends everything that the command started.

It runs as a script, on the standard library alone. Its standard input is a pipe from reflexion, which closes when
time is up or reflexion dies.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

assert sys.platform != "win32"

if TYPE_CHECKING:
    from reflexion.sandbox import kernel, protocol
elif __name__ == "__main__":
    import kernel
    import protocol

_LARGEST_FILE = 256 << 20


def main(plan: protocol.Plan) -> int:
    """Run the command under the plan's limits, and return its exit status."""
    if plan["backend"] == "seatbelt":  # its profile forbids forking, so there is nothing to watch
        _exec_command(plan)
    guarded = plan["backend"] != "none"
    if guarded:
        kernel.adopt_orphans()
    ours, theirs = socket.socketpair()
    child = os.fork()
    if child == 0:
        os.setsid()
        if plan["backend"] == "landlock":
            kernel.restrict_files(plan["readable"], ".")
        gates = []
        if guarded:
            gates.append(kernel.restrict_calls(plan["backend"] == "landlock"))
        socket.send_fds(theirs, [b"."], gates)
        _exec_command(plan)
    theirs.close()
    try:
        return _watch(child, socket.recv_fds(ours, 1, 1)[1], plan)
    finally:
        # Guarded processes cannot leave their group, so this reaches them all.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()


def _exec_command(plan: protocol.Plan) -> NoReturn:
    """Set the resource limits, report `READY`, and replace this process with the command."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.closerange(3, 64)
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: _LARGEST_FILE}
    if sys.platform != "darwin":
        limits[resource.RLIMIT_AS] = plan["memory"]
    for kind, limit in limits.items():
        _, hard = resource.getrlimit(kind)
        if hard != resource.RLIM_INFINITY:
            limit = min(limit, hard)
        resource.setrlimit(kind, (limit, limit))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.write(2, protocol.READY.encode())
    try:
        os.execvp(plan["argv"][0], plan["argv"])
    except OSError as error:
        os.write(2, f"{plan['argv'][0]}: {error.strerror}\n".encode())
        os._exit(127)


def _watch(child: int, gates: list[int], plan: protocol.Plan) -> int:
    """Wait for `child`, and return its exit status, or the status for the limit that it went over.

    Each fork waits on a seccomp listener in `gates` to be counted, because root is exempt from `RLIMIT_NPROC`.
    """
    wakeup_reader, wakeup_writer = os.pipe()
    os.set_blocking(wakeup_writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wakeup_writer)
    poll = select.poll()
    for descriptor in (0, wakeup_reader, *gates):
        poll.register(descriptor, select.POLLIN)
    count = 1
    counted_at = time.monotonic()
    while (status := _reap(child)) is None:
        for descriptor, happened in poll.poll(50):
            if descriptor == 0:
                return 128 + signal.SIGKILL
            if descriptor == wakeup_reader:
                os.read(wakeup_reader, 4096)
            elif happened & select.POLLIN:
                if count >= plan["processes"]:
                    count = len(kernel.memory_of_group(child))
                    if count >= plan["processes"]:
                        return protocol.TOO_MANY
                count += 1
                kernel.admit(descriptor)
        if count > 1 and time.monotonic() - counted_at > 0.05:
            if sum(kernel.memory_of_group(child)) > plan["memory"]:
                return protocol.TOO_LARGE
            counted_at = time.monotonic()
    if status in (protocol.TOO_MANY, protocol.TOO_LARGE):  # the command's own status must not be mistaken for a limit
        return 1
    return status


def _reap(child: int) -> int | None:
    """Collect the processes that have ended. Return the exit status of `child` if it is one of them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            code = os.waitstatus_to_exitcode(ended[1])
            if code >= 0:
                return code
            return 128 - code
    return None


if __name__ == "__main__":
    try:
        sys.exit(main(json.loads(sys.argv[1])))
    except OSError as error:
        os.write(2, f"{error.strerror or error}\n".encode())
        os._exit(1)
