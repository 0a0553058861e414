"""The base class of the benchmarks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from reflexion.bench.data import Data
from reflexion.core.contracts import Actor, Evaluator
from reflexion.core.values import Attempt, Task
from reflexion.jobs import Job

Row = Mapping[str, Any]
GOLD = "gold-triggered: the hidden grader itself says whether to retry, and no more. Real work has no such signal."


class Suite(ABC):
    """A benchmark: its data, actors, signals and grader.

    A task holds only what an actor may see. The rest of its row stays here, for the grader. `signals` and `actors` map
    each choice to its description, with the default first. `splits` lists only names. `arms` are the arms that it runs
    by default; if empty, the usual reflectors are compared.
    """

    name: ClassVar[str]
    credit: ClassVar[str]
    grading: ClassVar[str]
    published: ClassVar[str]
    signals: ClassVar[Mapping[str, str]]
    actors: ClassVar[Mapping[str, str]] = {"prompt": "one call to the model."}
    splits: ClassVar[tuple[str, ...]] = ("test",)
    arms: ClassVar[str] = ""

    def __init__(self, data: Path | None, job: Job) -> None:
        self.data = Data(self.name, data)
        self.job = job

    @cached_property
    def rows(self) -> Mapping[str, Row]:
        return self.read()

    def row(self, task: Task) -> Row:
        return self.rows[str(task.id)]

    def ids(self, split: str) -> list[str]:
        return list(self.rows)

    @abstractmethod
    def read(self) -> Mapping[str, Row]:
        """The set's rows, by id."""

    @abstractmethod
    def prompt(self, row: Row, actor: str) -> str: ...

    @abstractmethod
    def actor(self, name: str) -> Actor: ...

    def with_memory(self) -> Job:
        """Return the job, with any playbook that the arms with lessons start from."""
        return self.job

    def signal(self, name: str) -> Evaluator:
        """The check that drives retries."""
        return self.grade

    @abstractmethod
    async def grade(self, task: Task, attempt: Attempt) -> bool: ...

    async def prepare(self, task: Task) -> None:  # noqa: B027
        """Raise an error before any run if grading cannot work."""
