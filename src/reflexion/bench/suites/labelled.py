"""What the sets with training rows share. Their arms with lessons use a playbook of those rows."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from reflexion import folders
from reflexion.bench.data import rows
from reflexion.bench.suites.base import GOLD, Row, Suite
from reflexion.core.contracts import Actor
from reflexion.core.text import as_text
from reflexion.core.values import Attempt, Example, Task
from reflexion.jobs import Job, parts
from reflexion.memory.playbook import writing
from reflexion.memory.playbook.contents import Section
from reflexion.parsing.files import read_file


class Labelled(Suite):
    """`--data` may be a prepared copy: `train.jsonl` and `test.jsonl` with `id`, `prompt` and `target`.

    An `instructions.txt` beside them replaces the set's usual instructions.
    """

    signals: ClassVar[Mapping[str, str]] = {"gold": GOLD}
    arms = "once,once+lessons"
    folder_names: ClassVar[tuple[str, ...]]

    @abstractmethod
    def official(self, split: str) -> Iterator[Row]:
        """The rows of `train` or `test`, from the files of the set's authors."""

    @abstractmethod
    def usual_instructions(self) -> str: ...

    @abstractmethod
    def is_right(self, answer: str, target: str) -> bool: ...

    @cached_property
    def training(self) -> list[Row]:
        return list(self._rows_of("train"))

    @property
    def instructions(self) -> str:
        if self._prepared and (self._prepared / "instructions.txt").exists():
            return read_file(self._prepared / "instructions.txt", "the instructions").strip()
        return self.usual_instructions()

    def read(self) -> Mapping[str, Row]:
        return {str(row["id"]): row for row in self._rows_of("test")}

    def prompt(self, row: Row, actor: str) -> str:
        return str(row["prompt"])

    def actor(self, name: str) -> Actor:
        return parts.actor(self.job.model_copy(update={"instructions": self.job.instructions or self.instructions}))

    def with_memory(self) -> Job:
        if self.job.playbook:
            return self.job
        folder = folders.downloads() / "data" / f"{self.name}-playbook"
        examples = [Example(row["prompt"], as_text(row["target"])) for row in self.training]
        writing.write(folder, [Section(self.name, examples=examples)])
        return self.job.model_copy(update={"playbook": folder})

    async def grade(self, task: Task, attempt: Attempt) -> bool:
        return self.is_right(attempt.text.strip(), as_text(self.row(task)["target"]))

    @cached_property
    def _prepared(self) -> Path | None:
        if not self.data.given:
            return None
        given = self.data.given.expanduser()
        places = [given, *(given / name for name in self.folder_names)]
        return next((place for place in places if (place / "train.jsonl").is_file()), None)

    def _rows_of(self, split: str) -> Iterator[Row]:
        if self._prepared:
            return rows(self._prepared / f"{split}.jsonl", "the data file", "prompt", "target", "id")
        return self.official(split)
