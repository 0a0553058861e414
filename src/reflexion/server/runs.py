"""What a caller may see of runs and do with them. Pages and the API reach runs through this alone."""

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from reflexion.background import review
from reflexion.background.checkpoints import HeldRun
from reflexion.background.end_users import Listener
from reflexion.background.outside import NextTurn
from reflexion.core.errors import InputError, NotFound
from reflexion.core.events import Event, Heard
from reflexion.core.images import load
from reflexion.core.result import Result
from reflexion.core.text import shorten
from reflexion.core.threads import call
from reflexion.core.values import Task, Verdict
from reflexion.journal import RunSummary, exports, listing
from reflexion.journal.listing import Page, Status
from reflexion.server.caller import Caller
from reflexion.server.service import Service
from reflexion.store.scopes import scope_of


@dataclass(frozen=True)
class CallersRuns:
    """The stored runs, limited to what `caller` may see and change."""

    service: Service
    caller: Caller

    def get(self, run_id: str) -> RunSummary:
        """Return the run's summary. Another user's run raises `NotFound`, like one that does not exist.

        Only a whole id is accepted, so that ids cannot be guessed a prefix at a time.
        """
        with suppress(InputError):
            found = listing.find(self.service.store, run_id)
            if found.run_id == run_id and self.caller.owns(found.user):
                return found
        raise NotFound(f'there is no run "{shorten(run_id, 40)}"')

    def with_events(self, run_id: str) -> tuple[RunSummary, list[Event]]:
        return self.get(run_id), self.service.journal.events(run_id)

    def within(self, run_id: str) -> list[RunSummary]:
        """Return the runs that are nested in this one, oldest first."""
        return self.service.journal.runs(user=self.caller.user, parent_id=run_id, limit=100)[::-1]

    def page(self, user: str | None, status: Status | None, words: str = "", before: str = "", limit: int = 50) -> Page:
        user = scope_of(self.caller.acting_for(user)) or None
        return listing.page(self.service.store, user=user, status=status, words=words, before=before, limit=limit)

    def first_tries(self, since: float, kind: str, left_out: Container[str]) -> list[bool]:
        return listing.first_tries(self.service.store, self.caller.user, since, kind, left_out)

    def export(self, user: str | None, form: exports.Format) -> Iterator[dict[str, Any]]:
        def ids(page: Page) -> Iterator[str]:
            while True:
                yield from (run.run_id for run in page.runs)
                if not page.older:
                    return
                page = self.page(user, None, before=page.older)

        return exports.export(self.service.journal, ids(self.page(user, None)), form)

    def submit(self, job: str | None, task: Task) -> str:
        """Queue `task` for `job`, and return the new run's id."""
        name = self.service.job_named(job)
        run_id = self.service.queues[name].submit(self._for_job(name, task))
        self.service.audit(self.caller, "run started", run_id)
        return run_id

    async def run(self, job: str | None, task: Task, *, answer_first: bool) -> Result:
        """Run `task`, and wait for its result or, with `answer_first`, for its first answer.

        An error of the model or the check is not raised. It is returned as the way the run ended.
        """
        name = self.service.job_named(job)
        queue = self.service.queues[name]
        try:
            task = self._for_job(name, task)
            if answer_first:
                result = await queue.answer(task)
            else:
                result = await queue.run(task)
        except Exception as error:
            partial = getattr(error, "result", None)
            if not isinstance(partial, Result):
                raise
            result = partial
        await call(self.service.audit, self.caller, "run started", result.run_id)
        return result

    async def start_outside(self, task: Task, instructions: str) -> NextTurn:
        """Start a run for an agent that makes its attempts outside the server."""
        turn = await self.service.outside.start(replace(task, user=self.caller.acting_for(task.user)), instructions)
        await call(self.service.audit, self.caller, "run started", turn.result.run_id)
        return turn

    async def report(self, run_id: str, output: Any, verdict: Verdict, **options: Any) -> NextTurn:
        """Record an outside agent's attempt, and return what it needs for the next one."""
        await call(self.get, run_id)
        turn = await self.service.outside.report(run_id, output, verdict, **options)
        await call(self.service.audit, self.caller, "attempt reported", run_id)
        return turn

    def feedback(self, run_id: str, verdict: Verdict, attempt: int | None, job: str | None) -> bool:
        """Record a person's verdict, and return whether the run is resumed.

        `job` continues a run that was started elsewhere, such as on the command line.
        """
        run = self.get(run_id)
        if job and not verdict.passed:
            if self.service.job_named(job) not in self.service.adopting:
                raise InputError(f"the job {job} needs the task's target, which no record holds; start the task anew")
            HeldRun.adopt(self.service.journal, job, run_id, self.service.settings.open_days)
        loop = self.service.loops.get(run.job)
        reflector = loop.reflector if loop else None
        goes_on = review.feedback(
            self.service.journal, self.service.lessons, run.run_id, verdict, attempt, self.caller.name, reflector
        )
        self.service.audit(self.caller, "run accepted" if verdict.passed else "run sent back", run_id)
        return goes_on

    def hear(self, run_id: str, feedback: Heard) -> list[Event]:
        """Apply an end user's feedback, and return the events that came of it."""
        run = self.get(run_id)
        news = Listener(self.service.journal, self.service.loops.get(run.job)).hear(run_id, feedback)
        if news:
            self.service.audit(self.caller, "run got feedback", run_id)
        return news

    def dismiss(self, run_id: str) -> None:
        review.dismiss(self.service.journal, self.get(run_id).run_id)
        self.service.audit(self.caller, "run dismissed", run_id)

    def _for_job(self, name: str, task: Task) -> Task:
        """Return `task` with its user filled in, and with the job's tags and images."""
        job = self.service.jobs[name]
        user = self.caller.acting_for(task.user) or job.user
        tags = dict.fromkeys([*job.tags, *task.tags])
        return replace(task, user=user, tags=tuple(tags), images=tuple(map(load, job.images)))
