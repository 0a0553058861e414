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
    """Of `total` answers, `passed` were right.

    `failed` has the others' ids. `unanswered` counts tasks with no answer.
    """

    passed: int
    total: int
    failed: list[str]
    unanswered: int


async def score(suite: Suite, path: PathLike, concurrency: int) -> Score:
    """Grade a file of answers, each with its task's id. A task may have several answers, and each counts."""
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
    own: list[str] = []  # the key of each answer that equals the set's own
    for place, record in all_records(path, "the answers", _IDS, _ANSWERS):
        row = {}
        if isinstance(record, dict):
            row = {fold(key): value for key, value in record.items()}
        id_key = next((key for key in _IDS if key in row), None)
        answer_key = next((key for key in _ANSWERS if key in row), None)
        if id_key is None or answer_key is None:
            raise InputError(f'{place}: an answer is an object such as {{"task_id": "...", "completion": "..."}}')
        task_id = str(row[id_key]).strip()
        if task_id not in known:
            example = next(iter(known), "")
            raise InputError(f'{place}: {suite.name} has no task "{shorten(task_id, 60)}"; its ids are like {example}')
        answers.append((Task("?", id=task_id), as_text(row[answer_key])))
        if row[answer_key] == known[task_id].get(answer_key):
            own.append(answer_key)
    if not answers:
        raise InputError(f"{path} holds no answers; give it a line for each, with task_id and completion")
    if len(own) == len(answers):
        warn(f'"{own[0]}" is graded, and holds the set\'s own answers; if yours are elsewhere, call them "output"')
    return answers
