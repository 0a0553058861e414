"""The jobs that the gateway offers as models."""

import asyncio
from collections.abc import Mapping

from reflexion.core.errors import InputError, NotFound, did_you_mean
from reflexion.core.text import shorten
from reflexion.core.threads import call, in_thread
from reflexion.jobs import Job
from reflexion.journal import Journal
from reflexion.loop import Reflexion
from reflexion.server.gateway.chat_job import ChatJob
from reflexion.server.gateway.late_journal import LateJournal

_GRACE = 5  # seconds that checks, and then the journal, get when the server stops


class Gateway:
    def __init__(self, jobs: Mapping[str, Job], loops: Mapping[str, Reflexion], journal: Journal) -> None:
        self.journal = LateJournal(journal)
        self.jobs: dict[str, ChatJob] = {}
        self._unfit: dict[str, str] = {}
        for name, job in jobs.items():
            try:
                self.jobs[name] = ChatJob(name, job, loops[name], self.journal)
            except InputError as error:
                self._unfit[name] = str(error)

    def job_for(self, model: str | None) -> ChatJob:
        """Return the job of that name. If the server has only one job, any name will do."""
        names = [*self.jobs, *self._unfit]
        if not names:
            raise NotFound("this server has no jobs; its owner adds one with reflexion serve --job FILE")
        if len(names) == 1:
            model = names[0]
        if model in self._unfit:
            raise InputError(self._unfit[model])
        if model not in self.jobs:
            hint = did_you_mean(model or "", self.jobs) or f"; the models are {', '.join(self.jobs)}"
            raise NotFound(f'there is no model "{shorten(model or "", 80)}"{hint}')
        return self.jobs[model]

    def start(self) -> None:
        for job in self.jobs.values():
            in_thread(job.warm_up)

    async def stop(self) -> None:
        under_way = [run for job in self.jobs.values() for run in job.under_way]
        if under_way:
            _, unfinished = await asyncio.wait(under_way, timeout=_GRACE)
            for run in unfinished:
                run.cancel()
        await call(self.journal.flush, _GRACE)
        for job in self.jobs.values():
            await job.upstream.close()
