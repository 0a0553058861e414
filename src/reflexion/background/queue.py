"""A loop with a durable queue."""

import asyncio
import logging
import math
import time
from dataclasses import replace
from typing import NoReturn, Self

from reflexion.background import checkpoints, end_users, review
from reflexion.background.checkpoints import OPEN_DAYS, HeldRun
from reflexion.background.resuming import journal_of, resume
from reflexion.background.work import SavedRun
from reflexion.core import events
from reflexion.core.errors import CheckPending, InputError, describe, require_count
from reflexion.core.result import Result
from reflexion.core.threads import call, wait_for
from reflexion.core.values import Attempt, Task, Verdict
from reflexion.journal import listing
from reflexion.loop import Reflexion
from reflexion.memory import Lessons

_log = logging.getLogger("reflexion")
_POLL = 0.2  # seconds
_EXPIRY_CHECK = 60  # seconds between looks for expired checkpoints
_MOST_DEATHS = 5


class Background:
    """Runs `loop` from a queue in its journal's store. Within `with` or `async with`, this process works on the queue.

    Processes that use the same `name` share the work. A run that may yet go on is kept verbatim for `open_days`.
    """

    def __init__(
        self, loop: Reflexion, *, name: str = "default", concurrency: int = 4, open_days: float = OPEN_DAYS
    ) -> None:
        require_count("concurrency", concurrency, least=1)
        if not name or not name.isprintable():
            raise InputError(f"a queue needs a printable name, not {name!r}")
        if not open_days > 0:
            raise InputError(f"open_days must be above 0, not {open_days!r}")
        self._loop = loop
        self._journal = journal_of(loop)
        self._name = name
        self._concurrency = concurrency
        self._days = open_days
        self._workers: list[asyncio.Task[None]] = []

    async def answer(self, task: str | Task) -> Result:
        """Return as soon as there is an `output`. The check, reflection and learning follow from the queue."""
        held = await call(lambda: self._create(task, held=True, interactive=True))
        return await resume(replace(self._loop, evaluator=_check_later), held)

    def answer_sync(self, task: str | Task) -> Result:
        return wait_for(self.answer(task))

    async def run(self, task: str | Task) -> Result:
        """Like the loop's own `run`, but the queue finishes it if this process dies, and a hint can resume it."""
        return await resume(self._loop, await call(lambda: self._create(task, held=True)))

    def submit(self, task: str | Task) -> str:
        """Queue a whole run, and return its id."""
        return self._create(task, held=False).run_id

    def feedback(
        self,
        run_id: str,
        passed: bool | None = None,
        comment: str = "",
        *,
        score: float | None = None,
        attempt: int | None = None,
        correction: str = "",
        retry: bool = True,
    ) -> bool:
        """Give a person's verdict on a run's output. Return True if the run resumes, False if it is only recorded.

        With `retry=False` it is an end user's feedback: the agent never runs again, a `correction` becomes an example
        for that user, and the comment becomes a rule for them or nothing.
        """
        if not retry:
            if score is not None or attempt is not None:
                raise InputError("an end user grades the answer that they got; leave out score and attempt")
            end_users.Listener(self._journal, self._loop).hear(run_id, end_users.heard(passed, comment, correction))
            return False
        if passed is None or correction:
            raise InputError("a retry needs passed=True or False, and takes no correction; or add retry=False")
        lessons = None
        if isinstance(self._loop.memory, Lessons):
            lessons = self._loop.memory
        verdict = Verdict(passed, score, comment)
        return review.feedback(self._journal, lessons, run_id, verdict, attempt, reflector=self._loop.reflector)

    def wait(self, run_id: str, timeout: float | None = None) -> Result:
        """Block until the queue has nothing more to do for a run, and return its redacted result from the journal."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while listing.find(self._journal.store, run_id).status == "running":
            if time.monotonic() > deadline:
                raise TimeoutError(f"run {run_id} is still in the queue after {timeout:g} s")
            time.sleep(_POLL / 4)
        return self._journal.result(run_id)

    async def __aenter__(self) -> Self:
        self._workers = [asyncio.create_task(self._work())]
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop the workers. The runs that are under way go back into the queue."""
        workers = list(self._workers)
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)

    def __enter__(self) -> Self:
        return wait_for(self.__aenter__())

    def __exit__(self, *_: object) -> None:
        wait_for(self.__aexit__())

    def _create(self, task: str | Task, *, held: bool, interactive: bool = False) -> HeldRun:
        work = SavedRun(task if isinstance(task, Task) else Task(task), interactive=interactive)
        return HeldRun.create(self._journal, self._name, work, self._loop.setting, self._days, held=held)

    async def _work(self) -> None:
        slots = asyncio.Semaphore(self._concurrency)
        expired_at = -math.inf
        while True:
            await slots.acquire()
            try:
                if time.monotonic() - expired_at > _EXPIRY_CHECK:
                    expired_at = time.monotonic()
                    await call(checkpoints.expire, self._journal)
                held = await call(checkpoints.take_next, self._journal, self._name, self._days)
            except Exception as error:
                _log.warning("the queue waits for its store: %s", describe(error))
                held = None
                await asyncio.sleep(10 * _POLL)
            if held:
                worker = asyncio.create_task(self._finish(held))
                self._workers.append(worker)
                worker.add_done_callback(self._workers.remove)
                worker.add_done_callback(lambda _: slots.release())
            else:
                slots.release()
                await asyncio.sleep(_POLL)

    async def _finish(self, held: HeldRun) -> None:
        try:
            if held.tries >= _MOST_DEATHS:
                await call(held, events.Ended("error", f"its process died {held.tries} times", run_id=held.run_id))
            else:
                await resume(self._loop, held)
        except Exception as error:  # the journal has it, and the run waits for review
            _log.warning("a run of %s ended in an error: %s", self._name, describe(error))


async def _check_later(task: Task, attempt: Attempt) -> NoReturn:
    raise CheckPending("the answer is out, and its check follows", reason="waiting")
