"""A playbook as a loop's memory."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from reflexion.core import conversation
from reflexion.core.ambient import warn
from reflexion.core.result import Result
from reflexion.core.text import plain
from reflexion.core.values import Example, Lesson
from reflexion.memory import embedders
from reflexion.memory.examples import choosing
from reflexion.memory.examples.likeness import Likeness, or_by_spelling
from reflexion.memory.examples.pool import ExamplePool, fitted
from reflexion.memory.examples.screening import LONGEST
from reflexion.memory.kinds import kinds_of, work_of
from reflexion.memory.playbook import reading, vector_cache
from reflexion.memory.playbook.contents import Section
from reflexion.memory.vectors import Matrix
from reflexion.parsing.files import PathLike
from reflexion.redact import Redactor
from reflexion.settings.lessons import Policy


class Playbook:
    """A read-only memory of the rules and examples in `folder`. It never learns or withholds anything.

    A task gets all rules of its kind of work, and up to `examples` of the most similar examples that fit within
    `example_tokens`. `embedder` is as for `Lessons`.
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        embedder: str | embedders.Embedder | None = "auto",
        examples: int = Policy.examples,
        example_tokens: int = Policy.example_tokens,
    ) -> None:
        self._folder = Path(folder).expanduser()
        self._policy = Policy(examples=examples, example_tokens=example_tokens)
        self._embedder = embedders.resolve(embedder)
        self._sections = reading.read(self._folder)
        self._redact = Redactor()
        self._pools: dict[object, ExamplePool] = {}
        self._lock = threading.Lock()

    @cached_property
    def digest(self) -> str:
        """A hash of the contents, which is equal for playbooks with the same sections."""
        return hashlib.sha256(json.dumps(plain(self._sections)).encode()).hexdigest()

    @property
    def sections(self) -> Sequence[Section]:
        return self._sections

    def holds(self, shown: Lesson | Example) -> bool:
        """Whether this rule or example, as the journal has it, is in the playbook."""
        if isinstance(shown, Lesson):
            return not shown.id and any(shown.text in section.rules for section in self._sections)
        return any(shown == example for section in self._sections for example in section.examples)

    def recall(self, so_far: Result) -> Sequence[Lesson | Example]:
        """Return the rules and examples for a run. If there are only a few examples, all are shown, in file order."""
        so_far = self._as_it_was_learned(so_far)
        sections = self._sections_for(kinds_of(so_far))
        self._warn_unless_it_applies(sections)
        rules = [Lesson(rule) for section in sections for rule in section.rules]
        examples = [one for section in self._sections_for([work_of(so_far)]) for one in section.examples]
        policy = self._policy
        if len(examples) <= policy.examples:
            likeness = Likeness.of([example.prompt for example in examples], None)
            return [*rules, *fitted(examples, policy.example_tokens, likeness)]
        if not policy.examples:
            return rules
        pool, cosines = self._compare(so_far, examples)
        least_cosine = choosing.least_cosine(pool, so_far.task)
        return [*rules, *choosing.to_show(pool, cosines, policy.examples, policy.example_tokens, least_cosine)]

    def learn(self, result: Result) -> None:
        """Do nothing, since a playbook does not learn."""

    def compare(self, run: Result) -> tuple[ExamplePool, Matrix] | None:
        """Return the examples of the run's kind of work, shown or not, and the similarity of each to its task."""
        run = self._as_it_was_learned(run)
        sections = self._sections_for([work_of(run)])
        examples = [one for section in sections for one in (*section.examples, *section.unshown)]
        if not examples:
            return None
        return self._compare(run, examples)

    def _as_it_was_learned(self, run: Result) -> Result:
        """Return the run with its system message as its instructions, if `learn` found that message in a log."""
        system = conversation.system_of(run.task.messages)
        if system:
            instructed = replace(run, instructions=system)
            if any(work_of(instructed) in section.kinds for section in self._sections):
                return instructed
        return run

    def _sections_for(self, kinds: Sequence[str]) -> list[Section]:
        return [section for section in self._sections if not section.kinds or set(section.kinds) & set(kinds)]

    def _warn_unless_it_applies(self, sections: Sequence[Section]) -> None:
        if any(section.kinds for section in self._sections) and not any(section.kinds for section in sections):
            warn(
                f"no heading in {self._folder / reading.RULES} is for this check or these instructions; to give a"
                ' heading to every run, delete the "for:" line under it'
            )

    def _compare(self, run: Result, examples: Sequence[Example]) -> tuple[ExamplePool, Matrix]:
        prompt = self._redact(run.task.question[:LONGEST])  # as the examples were, before an embedder sees it

        def match(embedder: embedders.Embedder | None) -> tuple[ExamplePool, Matrix]:
            pool = self._pool(run, examples, embedder)
            return pool, pool.cosines(prompt)

        return or_by_spelling(match, self._embedder)

    def _pool(self, run: Result, examples: Sequence[Example], embedder: embedders.Embedder | None) -> ExamplePool:
        has_its_own = any(work_of(run) in section.kinds for section in self._sections)
        key = (work_of(run) if has_its_own else "", len(examples), embedder is None)
        with self._lock:
            if key not in self._pools:
                likeness = Likeness.of([example.prompt for example in examples], embedder)
                self._pools[key] = vector_cache.pool_of(examples, likeness)
            return self._pools[key]
