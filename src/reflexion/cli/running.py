"""What `run`, `fix` and `batch` share: reading the task, showing the run, and telling how it ended."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from reflexion.cli.story import Status, Story
from reflexion.cli.terminal import err
from reflexion.cli.texts import names_a_file
from reflexion.core.contracts import Sink
from reflexion.core.errors import InputError
from reflexion.core.result import Result
from reflexion.core.values import Task
from reflexion.parsing.files import read_file, read_stream

if TYPE_CHECKING:
    from reflexion.jobs import Job


def read_task(argument: str | None, job: Job, default: str | None = None) -> Task:
    prompt = None
    if argument is None:
        prompt = job.task or default
    if not prompt and argument in (None, "-") and job.human:
        raise InputError("--human needs standard input for your answers; pass the task as text or as a file")
    return Task(prompt or _text(argument), user=job.user, tags=job.tags, images=job.images)


def display(job: Job) -> list[Sink]:
    """Return the sinks that show a run at the terminal."""
    if job.human:
        return [Story(err)]  # a status line would write over the person's answer
    return [Story(err), Status(err)]


@contextmanager
def reporting_a_partial_result(report: Callable[[Result], None]) -> Iterator[None]:
    """If an error or Ctrl-C ends the run in the block, call `report` with what it has done so far."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        partial = getattr(error, "result", None)
        if partial and (partial.trials or partial.spent.calls or isinstance(error, KeyboardInterrupt)):
            report(partial)
        raise


def _text(argument: str | None) -> str:
    if argument is None and sys.stdin.isatty():
        raise InputError("no task is given; pass it as text, as a file, or on standard input")
    if argument is None or argument == "-":
        return read_stream(sys.stdin.buffer, "standard input").strip()
    if names_a_file(argument):
        return read_file(argument, "the task file").strip()
    return argument
