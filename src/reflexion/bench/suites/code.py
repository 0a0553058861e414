"""What the benchmarks of Python functions share."""

import secrets
import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from reflexion.bench.suites.base import GOLD, Row, Suite
from reflexion.core.contracts import Actor, Evaluator, judge, prepare
from reflexion.core.values import Attempt, Task, Verdict
from reflexion.evaluators import SelfTests, Tests
from reflexion.jobs import parts
from reflexion.jobs.models import model_of
from reflexion.parsing.replies import python_code
from reflexion.sandbox import Sandbox

_RUN = (
    "import sys; end = sys.argv.pop(); exec(open('program.py', encoding='utf-8').read(), {}); open(1, 'w').write(end)"
)


class CodeSuite(Suite):
    signals: ClassVar[Mapping[str, str]] = {
        "examples": "the examples that the task shows, run as tests. Some are among the hidden tests too.",
        "self-tests": "tests that the model writes for itself, as in the paper.",
        "gold": GOLD,
    }

    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.job.sandbox, seconds=self.job.check_timeout or 30)

    @abstractmethod
    def program(self, row: Row, code: str) -> str:
        """`code` with what it needs in order to run."""

    @abstractmethod
    def examples(self, row: Row) -> str: ...

    @abstractmethod
    def hidden_tests(self, row: Row) -> str: ...

    def actor(self, name: str) -> Actor:
        return parts.actor(self.job.model_copy(update={"extract": "python"}))

    def signal(self, name: str) -> Evaluator:
        quick = replace(self.sandbox, seconds=self.job.check_timeout or Sandbox.seconds)
        if name == "examples":
            return _OnProgram(self, lambda row: Tests(self.examples(row) + "\n", sandbox=quick))
        if name == "self-tests":
            written = SelfTests(model_of(self.job.judge_model, self.job), sandbox=quick, seed=self.job.seed)
            return _OnProgram(self, lambda row: written)
        return self.grade

    async def prepare(self, task: Task) -> None:
        await self.sandbox.choose()

    async def grade(self, task: Task, attempt: Attempt) -> bool:
        """Run the program and its hidden tests as one script, as the sets' authors do. It must reach its end."""
        script = f"{self.program_of(task, attempt)}\n\n{self.hidden_tests(self.row(task))}\n"
        end = secrets.token_hex(8)
        outcome = await self.sandbox.run([sys.executable, "-c", _RUN, end], {"program.py": script})
        return not outcome.status and not outcome.limit and end in outcome.stdout

    def program_of(self, task: Task, attempt: Attempt) -> str:
        return self.program(self.row(task), python_code(attempt.text) if "```" in attempt.text else attempt.text)


@dataclass(frozen=True)
class _OnProgram:
    """An evaluator that runs a row's tests on the whole program that is built from the answer."""

    suite: CodeSuite
    tests: Callable[[Row], Evaluator]

    async def prepare(self, task: Task) -> None:
        tests = self.tests(self.suite.row(task))
        if not isinstance(tests, Tests):  # preparing `Tests` runs them, which is slow
            await prepare(task, tests)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        program = replace(attempt, output=self.suite.program_of(task, attempt))
        return await judge(self.tests(self.suite.row(task)), task, program)
