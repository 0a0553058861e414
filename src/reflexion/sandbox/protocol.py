"""What reflexion and the sandbox's supervisor tell each other. It uses only the standard library."""

from typing import TypedDict

READY = "\x06"  # the first byte on standard error, once the limits hold
TOO_MANY = 121  # the exit status for too many processes
TOO_LARGE = 122  # the exit status for too much memory


class Plan(TypedDict):
    """The command to run and its limits, passed to the supervisor as JSON. `memory` is in bytes."""

    argv: list[str]
    backend: str
    readable: list[str]
    memory: int
    processes: int
