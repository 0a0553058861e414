"""A job as a model of the gateway. Each request is an ordinary run of its loop."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reflexion.core import ambient, events
from reflexion.core.errors import InputError, describe
from reflexion.core.result import Result, result_of
from reflexion.core.setting import Setting, digest_of
from reflexion.core.values import Task
from reflexion.jobs import Job
from reflexion.jobs.models import uncached
from reflexion.journal import Journal
from reflexion.loop import Reflexion
from reflexion.memory import Lessons, Playbook
from reflexion.models import Hosted, Local, Model
from reflexion.server.gateway.client import Client
from reflexion.server.gateway.embedded import EmbeddedUpstream
from reflexion.server.gateway.late_journal import LateJournal
from reflexion.server.gateway.outages import Impatient
from reflexion.server.gateway.parts import CheckOfAnswers, MemoryThatYields
from reflexion.server.gateway.relay import Relay
from reflexion.server.gateway.requests import ChatRequest
from reflexion.server.gateway.upstream import ServerUpstream, Upstream, UpstreamDown

RECALL_SECONDS = 3.0
_log = logging.getLogger("reflexion")


class ChatJob:
    """Answers chat requests with the job's model as the upstream, and its check, reflector and memory."""

    def __init__(self, name: str, job: Job, loop: Reflexion, journal: LateJournal) -> None:
        """Raise `InputError` if the job cannot answer chat requests."""
        if job.agent or not job.model:
            raise InputError(f"the job {name} has an agent command, and chat requests need a model")
        if job.human or job.expect == "{target}":
            raise InputError(f"the job {name} waits for a person or needs a target; for chat, leave out that check")
        self.name = name
        self._tags = job.tags
        self._loop = loop
        self._journal = journal
        self._model = uncached(job.model, job)
        self.upstream = _upstream_of(self._model, job)
        self._memory = loop.memory if isinstance(loop.memory, Lessons | Playbook) else None
        self._instructions = loop.setting.instructions
        self._own_kind = "" if self._instructions else f"chat {name}"
        self._store = Impatient(RECALL_SECONDS)
        self.under_way: set[asyncio.Task[None]] = set()

    @property
    def setting(self) -> Setting:
        """That of its runs. A job with no check and no instructions is a kind of work by its name."""
        setting = self._loop.setting
        return replace(setting, check=setting.check or digest_of(self._own_kind))

    def task_of(self, request: ChatRequest, user: str | None) -> Task:
        return request.task(user, self._tags)

    async def serve(self, request: ChatRequest, task: Task, client: Client) -> None:
        """Return once the client has its response. The run may go on; if the client leaves before, it is cancelled."""
        run = asyncio.create_task(self._run(request, task, client))
        self.under_way.add(run)
        run.add_done_callback(self.under_way.discard)
        endings = [asyncio.create_task(client.served.wait()), asyncio.create_task(client.wait_until_gone())]
        try:
            await asyncio.wait([run, *endings], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for ending in endings:
                ending.cancel()
            if not client.served.is_set():
                run.cancel()

    def warm_up(self) -> None:
        """Load the embedder and the shared examples, which would else hold up the first requests."""
        task = Task(messages=[{"role": "user", "content": "Hello, is anybody there?"}], tags=self._tags)
        setting = replace(self.setting, checked=False)
        if isinstance(self._memory, Lessons):
            with suppress(Exception):  # a request will meet the same fault, and report it
                self._memory.recall(result_of([ambient.start(task, setting)]))

    async def _run(self, request: ChatRequest, task: Task, client: Client) -> None:
        relay = Relay(request, client, self.upstream, self._model, self._instructions)
        history: list[events.Event] = []
        loop = replace(
            self._loop,
            actor=relay,
            evaluator=CheckOfAnswers(self._loop.evaluator, relay, self._own_kind),
            memory=MemoryThatYields(self._memory, relay, self._store),
            sinks=[history.append, *(sink for sink in self._loop.sinks if not isinstance(sink, Journal))],
            attempts=1 if request.is_a_stream else self._loop.attempts,
        )
        started = ambient.start(task, loop.setting)
        relay.run_id = started.run_id
        self._journal.expect(started.run_id)
        try:
            result = await loop.resume(task, [started])
            await client.fail(504, f"there is no answer: {result.summary}")
        except Exception as error:
            await self._after_an_error(error, relay, client)
        finally:
            self._journal.add(self.name, history or [started])

    async def _after_an_error(self, error: Exception, relay: Relay, client: Client) -> None:
        """Send the best answer so far, or else the error."""
        _log.warning("a request to %s met an error: %s", self.name, describe(error))
        result = getattr(error, "result", None)
        if isinstance(result, Result):
            await relay.deliver(result)
        if isinstance(error, UpstreamDown):
            await client.fail(error.status, str(error))
        elif isinstance(error, InputError):
            await client.fail(400, str(error))
        else:
            await client.fail(503, "the job's model or check cannot be used; the server's log says why")


def _upstream_of(model: Model, job: Job) -> Upstream:
    defaults: dict[str, Any] = job.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
    if isinstance(model, Local):
        return EmbeddedUpstream(model, defaults)
    endpoint = model.endpoint if isinstance(model, Hosted) else None
    if not isinstance(model, Hosted) or not endpoint:
        raise InputError(
            f"{model.name} is not reached by OpenAI's protocol; give the job its bare name, and as base_url the"
            " provider's OpenAI-compatible address"
        )
    own = model.own_settings
    return ServerUpstream(endpoint, defaults | own.pop("extra_body", {}) | own, job.timeout)
