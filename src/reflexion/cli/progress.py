"""Showing the progress of a long command."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from reflexion.cli.terminal import err

Show = Callable[[int, int | None, str], None]

_QUIET = 10  # seconds between lines


@contextmanager
def progress(*, bar: bool = True) -> Iterator[Show]:
    """Yield a function `show(done, total, remark)`. It draws a bar on a terminal, and otherwise prints lines."""
    if not (bar and err.is_terminal):
        yield _Lines().show
        return
    columns = (
        BarColumn(24),
        MofNCompleteColumn(),
        TextColumn("{task.description}", markup=False),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=err, transient=True, redirect_stdout=False, speed_estimate_period=900) as display:
        line = display.add_task("starting", total=None)

        def show(done: int, total: int | None, remark: str) -> None:
            if display.tasks[0].description == "starting":  # what was done before says nothing of the speed
                display.reset(line, completed=done)
            display.update(line, completed=done, total=total, description=remark)

        yield show


class _Lines:
    def __init__(self) -> None:
        self._at = time.monotonic()

    def show(self, done: int, total: int | None, remark: str) -> None:
        if time.monotonic() - self._at >= _QUIET:
            self._at = time.monotonic()
            err.print(f"{done:,}/{total or 0:,} {remark}", style="dim")
