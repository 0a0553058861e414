"""A job's check and memory, as one request to the gateway needs them."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.core.contracts import Evaluator, judge, prepare
from reflexion.core.errors import Halt
from reflexion.core.result import UNCHECKED, Result
from reflexion.core.setting import kind_of
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Example, Lesson, Task, Verdict
from reflexion.memory import Lessons, Playbook
from reflexion.server.gateway.outages import Impatient
from reflexion.server.gateway.relay import Relay


@dataclass(frozen=True)
class CheckOfAnswers:
    """Runs the job's check, unless the reply calls tools: that is no answer yet, and the client must have it.

    A job with no check and no instructions is a kind of work by its name, `own_kind`.
    """

    check: Evaluator
    relay: Relay
    own_kind: str

    @property
    def kind(self) -> str:
        return kind_of(self.check) or self.own_kind

    @property
    def gives_verdicts(self) -> bool:
        return getattr(self.check, "gives_verdicts", True)

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.check)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        if self.relay.has_called_tools:
            raise Halt(reason=UNCHECKED)
        return await judge(self.check, task, attempt)


@dataclass(frozen=True)
class MemoryThatYields:
    """A memory that never holds up a reply: it gives up on a slow store, and learns after the reply has gone out."""

    memory: Lessons | Playbook | None
    relay: Relay
    store: Impatient

    @property
    def project(self) -> str:
        return getattr(self.memory, "project", "")

    async def recall(self, so_far: Result) -> Sequence[Lesson | Example]:
        if isinstance(self.memory, Lessons):
            return await self.store.ask(self.memory.recall, so_far)
        if self.memory:
            return await call(self.memory.recall, so_far)
        return ()

    async def learn(self, result: Result) -> Sequence[Lesson]:
        await self.relay.deliver(result)
        if not isinstance(self.memory, Lessons) or not result.trials:
            return ()
        if result.task.user is None:
            return await call(self.memory.for_the_unnamed().learn, result)
        return await call(self.memory.learn, result)
