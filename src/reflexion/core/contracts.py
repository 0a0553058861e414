"""The six contracts. A new feature implements one of them."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias

from reflexion.core.errors import InputError
from reflexion.core.events import Event
from reflexion.core.result import Result
from reflexion.core.secrets import masked
from reflexion.core.streams import collected
from reflexion.core.text import shorten
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Brief, Example, Lesson, Reflection, Task, Trial, Verdict

Actor: TypeAlias = Callable[[Brief], Any]
Evaluator: TypeAlias = Callable[[Task, Attempt], Verdict | bool | Awaitable[Verdict | bool]]
Reflector: TypeAlias = Callable[[Sequence[Trial]], Reflection | str | Awaitable[Reflection | str | None] | None]
StopRule: TypeAlias = Callable[[Sequence[Trial]], str | None]
Sink: TypeAlias = Callable[[Event], None]


class Memory(Protocol):
    """Keeps what runs have taught. Either method may be async."""

    def recall(self, so_far: Result) -> Sequence[Lesson | Example] | Awaitable[Sequence[Lesson | Example]]:
        """Return what to show in the next attempt, given the run so far: its `task` and its `trials`."""

    def learn(self, result: Result) -> Sequence[Lesson] | Awaitable[Sequence[Lesson] | None] | None:
        """Learn from a run, and optionally return the lessons that were kept.

        This is called after a run that did not end in an error, and again if the run is reopened.
        """


def expect(part: Any, role: str, *arguments: str) -> None:
    """Refuse a part that cannot be called with `arguments`, before anything is paid for."""
    problem = f"the {role} must be a function or object that takes ({', '.join(arguments)})"
    if isinstance(part, type) and "__call__" in vars(part):
        raise InputError(f"{problem}; write {part.__name__}(...), not {part.__name__}")
    try:
        inspect.signature(part).bind(*arguments)
    except TypeError:
        raise InputError(f"{problem}, not {shorten(repr(part), 80)}") from None
    except ValueError:
        pass  # some built-ins do not tell their signature


async def prepare(task: Task, *parts: object) -> None:
    """Let each part that has a `prepare(task)` method load what it needs, or refuse, before the first attempt."""
    for part in parts:
        method = getattr(part, "prepare", None)
        if method:
            await call(method, task)


async def act(actor: Actor, brief: Brief) -> Any:
    """Call an actor, and wait for all of its output."""
    return await collected(await call(actor, brief))


async def judge(evaluator: Evaluator, task: Task, attempt: Attempt) -> Verdict:
    """Call an evaluator, and return its answer as a `Verdict` with the values of secret variables masked."""
    answer: object = await call(evaluator, task, attempt)
    if isinstance(answer, Verdict):
        return _without_secrets(answer)
    if type(answer).__name__ in ("bool", "bool_"):  # NumPy has a type of its own
        return Verdict(bool(answer))
    raise InputError(
        f"the evaluator returned {shorten(repr(answer), 80)}; return a Verdict or a bool, or wrap a score in AtLeast"
    )


def _without_secrets(verdict: Verdict) -> Verdict:
    """Mask secrets in a verdict. A check may have printed a variable, and its feedback goes to a model."""
    failed = verdict.failed_checks
    said = "\n".join([verdict.feedback, *(f"{check.feedback}\n{check.found}" for check in failed)])
    if masked(said) == said:
        return verdict
    checks = [replace(check, feedback=masked(check.feedback), found=masked(check.found)) for check in verdict.checks]
    return replace(verdict, feedback=masked(verdict.feedback), checks=tuple(checks))
