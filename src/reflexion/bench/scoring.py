"""Grading answers that were made elsewhere."""

import asyncio
from dataclasses import dataclass

from reflexion.bench.suites import Suite
from reflexion.bench.suites.alfworld import ALFWorld
from reflexion.core.ambient import warn
from reflexion.core.errors import InputError
from reflexion.core.text import as_text, shorten
from reflexion.core.values import Attempt, Task
from reflexion.parsing.files import PathLike
from reflexion.parsing.records import all_records, fold

_IDS = ("task_id", "id", "_id")
_ANSWERS = ("completion", "output", "solution", "prediction", "code", "query", "answer", "canonical_solution")


@dataclass(frozen=True)
class Score:
    """`total` counts the answers. `failed` has the wrong ones' ids, and `unanswered` counts the other tasks."""

    passed: int
    total: int
    failed: list[str]
    unanswered: int


async def score(suite: Suite, path: PathLike, concurrency: int) -> Score:
    """Each row has a task's id and an answer. A task may have several, each of which counts."""
    if isinstance(suite, ALFWorld):
        raise InputError("a game is graded by playing it, so --score does not apply; use --model")
    answers = _read(suite, path)
    for task, _ in answers:
        await suite.prepare(task)
    turns = asyncio.Semaphore(concurrency)

    async def grade(task: Task, answer: str) -> bool:
        async with turns:
            return await suite.grade(task, Attempt(answer))

    right = await asyncio.gather(*(grade(*answer) for answer in answers))
    failed = [str(task.id) for (task, _), passed in zip(answers, right, strict=True) if not passed]
    return Score(sum(right), len(right), failed, len(suite.rows) - len({task.id for task, _ in answers}))


def _read(suite: Suite, path: PathLike) -> list[tuple[Task, str]]:
    answers = []
    known = suite.rows
    own = list[str]()
    for place, record in all_records(path, "the answers", _IDS, _ANSWERS):
        row = {}
        if isinstance(record, dict):
            row = {fold(key): value for key, value in record.items()}
        keys = [next((key for key in keys if key in row), None) for keys in (_IDS, _ANSWERS)]
        if keys[0] is None or keys[1] is None:
            raise InputError(f'{place}: an answer is an object such as {{"task_id": "...", "completion": "..."}}')
        task_id = str(row[keys[0]]).strip()
        if task_id not in known:
            example = next(iter(known), "")
            raise InputError(f'{place}: {suite.name} has no task "{shorten(task_id, 60)}"; its ids are like {example}')
        answers.append((Task("?", id=task_id), as_text(row[keys[1]])))
        if row[keys[1]] == known[task_id].get(keys[1]):
            own.append(keys[1])
    if not answers:
        raise InputError(f"{path} holds no answers; give it a line for each, with task_id and completion")
    if len(own) == len(answers):
        warn(f'"{own[0]}" is graded, and holds the set\'s own answers; if yours are elsewhere, call them "output"')
    return answers
