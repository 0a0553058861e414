"""The examples that rows give, and what each choice of playbook would show a held-out row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reflexion.core.values import Example, Lesson
from reflexion.learn import choices
from reflexion.learn.choices import Choice
from reflexion.learn.rows import TrainingRow
from reflexion.learn.splitting import Split
from reflexion.memory.embedders import Embedder
from reflexion.memory.examples import choosing, voting
from reflexion.memory.examples.likeness import Likeness, or_by_spelling
from reflexion.memory.examples.pool import ExamplePool, fitted
from reflexion.memory.examples.screening import LONGEST
from reflexion.memory.playbook import vector_cache
from reflexion.memory.vectors import Matrix
from reflexion.redact import Redactor
from reflexion.settings.lessons import Policy


def embedded(
    examples: Sequence[Example], embedder: Embedder | None, on_progress: Callable[[int, int], object]
) -> ExamplePool:
    """Return the examples as a pool. Their vectors are cached where a playbook of these examples will look for them."""
    prompts = [example.prompt for example in examples]
    return or_by_spelling(lambda one: vector_cache.pool_of(examples, Likeness.of(prompts, one), on_progress), embedder)


@dataclass
class PromptMaterial:
    """The examples, from which each choice takes what it shows a row.

    `examples` are by task id. `everything` is the pool of all of them in the same order, or None if there are none.
    """

    examples: Mapping[str | None, Example]
    everything: ExamplePool | None
    split: Split
    policy: Policy
    redact: Redactor

    def choices(self, rules: Sequence[str]) -> list[Choice]:
        """Return the choices to compare, from the simplest to the fullest."""
        lessons = [Lesson(rule) for rule in rules]
        found = [Choice(choices.NOTHING, lambda row: [])]
        if lessons:
            found.append(Choice(choices.RULES, lambda row: lessons))
        if not self.training_size or not self.policy.examples:
            return found
        if self.training_size > self.policy.examples:
            fixed = self._fitted(self.fixed)
            found.append(Choice(choices.FIXED, lambda row: fixed))
        found.append(Choice(choices.NEAREST, self.nearest))
        if lessons:
            found.append(Choice(choices.BOTH, lambda row: [*lessons, *self.nearest(row)]))
        return found

    @property
    def training_size(self) -> int:
        return len(self._training)

    @cached_property
    def fixed(self) -> list[Example]:
        """A fixed set of examples: the first in the shuffled training rows, with different answers where possible."""
        ordered = self._pool(None).examples
        by_answer: dict[str, Example] = {}
        for example in ordered:
            by_answer.setdefault(example.answer, example)
        return list(dict.fromkeys([*by_answer.values(), *ordered]))[: self.policy.examples]

    def nearest(self, row: TrainingRow, size: int | None = None) -> list[Example]:
        """Return the examples to show `row`, chosen from the first `size` training examples, or from all."""
        pool = self._pool(size)
        cosines = pool.cosines_with(self._vector_of(row))
        return choosing.to_show(pool, cosines, self.policy.examples, self.policy.example_tokens)

    def vote(self, row: TrainingRow, size: int | None = None) -> str:
        """Return the answer that the nearest training examples vote for, or ""."""
        pool = self._pool(size)
        found = voting.vote(pool, pool.cosines_with(self._vector_of(row)))
        return found.answer if found else ""

    def _fitted(self, examples: Sequence[Example]) -> list[Example]:
        return fitted(examples, self.policy.example_tokens, Likeness.of([one.prompt for one in examples], None))

    @cached_property
    def _positions(self) -> dict[str | None, int]:
        return {task_id: position for position, task_id in enumerate(self.examples)}

    @cached_property
    def _training(self) -> list[int]:
        return [self._positions[row.task.id] for row in self.split.training if row.task.id in self._positions]

    @cached_property
    def _pools(self) -> dict[int | None, ExamplePool]:
        return {}

    def _pool(self, size: int | None) -> ExamplePool:
        assert self.everything is not None
        if size not in self._pools:
            self._pools[size] = self.everything.only(self._training[:size])
        return self._pools[size]

    def _vector_of(self, row: TrainingRow) -> Matrix:
        assert self.everything is not None
        if row.task.id in self._positions:
            vector = self.everything.vectors[self._positions[row.task.id]]
        else:
            vector = self.everything.likeness.vectors([self.redact(row.task.prompt[:LONGEST])])[0]
        return np.asarray(vector)
