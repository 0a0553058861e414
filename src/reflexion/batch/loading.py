"""Loading tasks from a file or an iterable, giving each an id, and letting the loop check them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias

from reflexion.batch.disk_dict import DiskDict
from reflexion.batch.task_file import TaskFile, read_tasks, taken
from reflexion.core.errors import InputError
from reflexion.core.values import Task
from reflexion.loop import Reflexion
from reflexion.parsing.files import PathLike

Tasks: TypeAlias = PathLike | Iterable[str | Task]


def open_tasks(tasks: Tasks) -> Iterable[str | Task]:
    if isinstance(tasks, str | os.PathLike):
        return read_tasks(tasks)
    return tasks


def with_places(tasks: Iterable[str | Task]) -> Iterator[tuple[str, Task]]:
    """Yield `(place, task)`, where `place` names the task in messages. A task without an id gets its number."""
    if isinstance(tasks, TaskFile):
        yield from tasks.placed()
        return
    seen = DiskDict()
    for number, given in enumerate(tasks, start=1):
        place = f"task {number}"
        try:
            if isinstance(given, Task):
                task = given
            else:
                task = Task(given)
            if not task.id:
                task = replace(task, id=str(number))
            earlier = seen.get(str(task.id))
            if earlier:
                raise taken(str(task.id), earlier)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        seen.put(str(task.id), place)
        yield place, task


async def check_task(loop: Reflexion, place: str, task: Task) -> None:
    """Let the loop's parts refuse `task` before the batch starts.

    The error names the task's place, unless a harmless task gets the same error: then the fault is in the set-up.
    """
    try:
        await loop.prepare(task)
    except InputError as error:
        try:
            await loop.prepare(Task("?", target=1))
        except Exception as anyway:
            if anyway.args == error.args:
                raise error from None
        raise InputError(f"{place}: {error}") from None
