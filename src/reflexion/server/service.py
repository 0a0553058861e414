"""The state behind a server, built from its owner's settings and jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion.background import Background, wait_for_feedback
from reflexion.background.checkpoints import OPEN_DAYS
from reflexion.core.errors import InputError, did_you_mean
from reflexion.core.result import Result
from reflexion.core.text import shorten
from reflexion.core.values import Example, Lesson
from reflexion.jobs import Job, Runtime
from reflexion.journal import RunSummary
from reflexion.loop import Reflexion
from reflexion.memory import Playbook
from reflexion.memory.kinds import kinds_of
from reflexion.server import audit
from reflexion.server.caller import Caller
from reflexion.server.gateway.models import Gateway
from reflexion.server.tokens import KnownTokens
from reflexion.store import Store


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The server's settings.

    `hosts` are the names that it answers to, besides the loopback names. `rate` is each caller's limit on requests a
    minute.
    """

    hosts: Sequence[str] = ()
    rate: int = 1200
    webhook: str | None = None
    keep_days: float | None = None
    open_days: float = OPEN_DAYS
    concurrency: int = 4
    project: str | None = None
    playbook: Path | None = None


class Service:
    """The store, the journal, the lessons and a queue for each job, which all requests share.

    A request that names no job uses the first job's settings for lessons.
    """

    def __init__(self, store: Store, named_jobs: Mapping[str, Job], settings: Settings) -> None:
        self.store = store
        self.jobs = named_jobs
        self.settings = settings
        first = next(iter(named_jobs.values()), Job(playbook=settings.playbook))
        runtime = self._open(first)
        self.journal = runtime.journal
        self.lessons = runtime.lessons().within(runtime.job.project or "")  # by default, those of all projects
        self.outside = runtime.outside(runtime.memory, settings.open_days)
        # The jobs that can continue a run from its record. A record does not hold the task's target.
        self.adopting = [name for name, job in named_jobs.items() if job.expect != "{target}"]
        self.queues: dict[str, Background] = {}
        self.loops: dict[str, Reflexion] = {}
        for name, job in named_jobs.items():
            if not job.has_a_check:  # a chat product's only check may be its users' feedback
                job = job.model_copy(update={"no_check": True})
            loop = self._open(job).loop(person=wait_for_feedback)
            self.loops[name] = loop
            self.queues[name] = Background(
                loop, name=name, concurrency=settings.concurrency, open_days=settings.open_days
            )
        self.playbooks = {name: loop.memory for name, loop in self.loops.items() if isinstance(loop.memory, Playbook)}
        self.gateway = Gateway(named_jobs, self.loops, self.journal)
        self.known_tokens = KnownTokens(store)

    def _open(self, job: Job) -> Runtime:
        return Runtime(job.model_copy(update={"project": self.settings.project or job.project}), self.store)

    def job_named(self, name: str | None) -> str:
        """Return `name` if it is one of the jobs, or the only job for None. Otherwise raise `InputError`."""
        if not self.jobs:
            raise InputError("this server has no jobs; its owner adds one with reflexion serve --job FILE")
        if name is None and len(self.jobs) == 1:
            return next(iter(self.jobs))
        if name is None or name not in self.jobs:
            hint = did_you_mean(name or "", self.jobs) or f"; the jobs are {', '.join(self.jobs)}"
            raise InputError((f'there is no job "{shorten(name, 80)}"' if name else "name a job") + hint)
        return name

    def kinds_of_job(self, name: str) -> tuple[str, ...]:
        """Return the job's kinds of work, by which a lesson reaches all its runs."""
        setting = self.loops[self.job_named(name)].setting
        if name in self.gateway.jobs:
            setting = self.gateway.jobs[name].setting
        return kinds_of(setting)

    def is_a_chat(self, run: RunSummary, result: Result) -> bool:
        """Whether the run answered a conversation for one of the gateway's jobs."""
        return run.job in self.gateway.jobs and bool(result.task.messages)

    def job_like(self, run: Result) -> str | None:
        """Return the one job that has the same check and instructions as a run from elsewhere, or None."""
        settings = [(name, loop.setting) for name, loop in self.loops.items()]
        alike = [name for name, one in settings if (one.check, one.instructions) == (run.check, run.instructions)]
        if len(alike) == 1 and run.check:
            return alike[0]
        return None

    def playbook_with(self, shown: Sequence[Lesson | Example], job: str) -> str | None:
        """Return the job whose playbook has some of what a run was shown. The run's own `job` comes first."""
        for name in sorted(self.playbooks, key=lambda name: name != job):
            if any(map(self.playbooks[name].holds, shown)):
                return name
        return None

    def audit(self, caller: Caller, action: str, *subjects: str) -> None:
        with self.store.writing() as connection:
            for subject in subjects:
                audit.write(connection, caller, action, subject)
