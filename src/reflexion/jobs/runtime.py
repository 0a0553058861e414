"""The one place where a job's store, journal, memory and tracing are opened."""

from collections.abc import Sequence
from functools import cached_property

from reflexion.background.checkpoints import OPEN_DAYS
from reflexion.background.outside import Outside
from reflexion.core.contracts import Evaluator, Memory, Sink
from reflexion.core.errors import InputError
from reflexion.core.result import Result
from reflexion.core.values import Task
from reflexion.jobs import parts
from reflexion.jobs.building import build, embedder, example_limits, fix
from reflexion.jobs.job import Job
from reflexion.journal import Journal
from reflexion.loop import Reflexion
from reflexion.memory import Lessons, Playbook
from reflexion.models import Model
from reflexion.monitoring import otlp
from reflexion.store import Store


class Runtime:
    """A job with all that its runs keep and recall. `store` stands in for the one that the job names."""

    def __init__(self, job: Job, store: Store | None = None) -> None:
        self.job = job
        self.store = store or Store(job.store)
        self.journal = Journal(self.store)

    @property
    def tracing(self) -> Sequence[Sink]:
        return otlp.sinks()

    @cached_property
    def memory(self) -> Lessons | Playbook | None:
        """What the job's runs recall: its playbook, or else the store's lessons with their writer."""
        job = self.job
        if not job.memory:
            if job.answer_from_memory:
                raise InputError("--answer-from-memory needs a memory; leave out --no-memory")
            return None
        if job.playbook:
            return Playbook(job.playbook, embedder=embedder(job), **example_limits(job))
        return self.lessons(parts.writer(job))

    def lessons(self, writer: Model | None = None) -> Lessons:
        """The store's lessons, with the job's settings. Managing them takes no model, so by default none is set up."""
        settings = vars(self.job.lessons.policy)
        return Lessons(self.store, writer=writer, project=self.job.project, embedder=embedder(self.job), **settings)

    def loop(self, sinks: Sequence[Sink] = (), person: Evaluator | None = None) -> Reflexion:
        """The job's loop, with further `sinks`. `person` is its `human`, if not the one at the terminal."""
        return build(self.job, memory=self.memory, sinks=self._sinks(sinks), store=self._store_of_auto, person=person)

    def fix(self, request: Task, sinks: Sequence[Sink] = ()) -> Result | None:
        """Mend the project in the folder of the job's check."""
        return fix(self.job, request, memory=self.memory, sinks=self._sinks(sinks), store=self._store_of_auto)

    def outside(self, memory: Memory | None, open_days: float = OPEN_DAYS) -> Outside:
        """For agents that act and check elsewhere. They ask for a reflection, and auto may give none."""
        job = self.job
        if job.reflect == "auto":
            job = job.model_copy(update={"reflect": "critic" if job.critic or job.model else "feedback"})
        return Outside(self.journal, memory if job.memory else None, parts.reflector(job), self.tracing, open_days)

    def _sinks(self, further: Sequence[Sink]) -> list[Sink]:
        return [self.journal, *self.tracing, *further]

    @property
    def _store_of_auto(self) -> Store | None:
        """Without memory, auto keeps nothing either."""
        if self.job.memory:
            return self.store
        return None
