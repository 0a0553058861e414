"""The three kinds of failure: a failed attempt, a halt, and an error."""

import difflib
import re
import sys
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

# What a stop reason alone does not say. "cancelled": the run was stopped from outside, perhaps while it was learning.
StopCode: TypeAlias = Literal["", "total_budget", "check_pending", "cancelled"]


class AttemptFailed(Exception):
    """The attempt gave nothing to check. It scores 0, and the message is its feedback."""


class Halt(Exception):
    """Ends the run with the best attempt so far.

    `reason` becomes the `stop_reason`. By default it is `gave_up` from a reflector and `guardrail` from elsewhere.
    """

    _stop_code: StopCode = ""

    def __init__(self, message: str = "", *, reason: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason


class TotalBudgetSpent(Halt):
    """The budget that the runs of a batch share is used up."""

    _stop_code = "total_budget"


class CheckPending(Halt):
    """The answer goes out now, and the run goes on later with its check."""

    _stop_code = "check_pending"


class ReflexionError(Exception):
    """A fault that is not the agent's: it is never scored. `result` is the `Result` of the run so far, or None."""

    result: Any = None


class InputError(ReflexionError, ValueError):
    """An argument, option or file is wrong."""


class NotFound(InputError):
    """There is no run, lesson or token with that id."""


class Conflict(InputError):
    """The run is in no state for that."""


class ModelError(ReflexionError):
    """A model could not be loaded or did not answer."""


class SandboxError(ReflexionError):
    """Model-written code cannot be run safely here."""


class StoreError(ReflexionError):
    """The store cannot be opened, read or written."""


class Unavailable(StoreError):
    """The store is down, locked or full, so the same request may work later. A write may have gone through."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}; {fix}" if fix else cause)
        self.cause = cause


def describe(error: BaseException) -> str:
    """One line about `error`. Ours explain themselves; others need their type."""
    message = " ".join(str(error).split())
    if isinstance(error, ReflexionError):
        return message
    return f"{type(error).__name__}: {message}".rstrip(": ")


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """The tail of a message that offers the nearest known word, or nothing."""
    near = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    if not near:
        return ""
    return f'; did you mean "{near[0]}"?'


def missing_extra(what: str, extra: str) -> InputError:
    quote = '"' if sys.platform == "win32" else "'"  # cmd.exe knows no single quotes
    command = f"pip install {quote}.[{extra}]{quote}"
    return InputError(f"{what} needs the {extra} extra; in reflexion's folder, run: {command}")


def expect_kind(value: object, kind: Any, name: str, example: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} cannot be {type(value).__name__}; write it as {example}")


def require_count(name: str, value: object, *, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def require_threshold(value: object) -> None:
    if not (isinstance(value, int | float) and 0 < value <= 1):
        raise InputError(f"a threshold must be above 0 and at most 1, not {value!r}")


def require_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise InputError(f'the rule "{pattern}" is not a regular expression: {error}') from None
