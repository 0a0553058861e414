"""Runs whose agent and check are in another program. Between its reports, the loop recalls, reflects and learns."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from reflexion.background import checkpoints
from reflexion.background.checkpoints import OPEN_DAYS, OUTSIDE, HeldRun
from reflexion.background.resuming import resume, wait_for_feedback
from reflexion.background.work import SavedRun
from reflexion.core import events
from reflexion.core.budget import Usage
from reflexion.core.contracts import Memory, Reflector, Sink
from reflexion.core.errors import Conflict, Halt
from reflexion.core.result import Progress, Result
from reflexion.core.setting import Setting
from reflexion.core.stop import advise
from reflexion.core.text import plain
from reflexion.core.threads import call
from reflexion.core.values import Brief, Task, Verdict
from reflexion.journal import Journal, listing
from reflexion.loop import Reflexion

MOST_ATTEMPTS = 50


@dataclass(frozen=True)
class NextTurn:
    """The run so far, and the brief for its next attempt. `brief` is None if the run has ended."""

    result: Result
    brief: Brief | None

    def to_dict(self) -> dict[str, Any]:
        """Return the reply that the agent is sent."""
        brief = self.brief
        last = None
        if self.result.trials:
            last = self.result.trials[-1].reflection
        return {
            "run_id": self.result.run_id,
            "done": brief is None,
            "reflection": last.text if brief and last else None,
            "lessons": plain(brief.lessons if brief else ()),
            "prompt": brief and str(brief),
            "learned": plain(self.result.learned),
        }


@dataclass(frozen=True)
class Outside:
    """Starts runs for an outside agent, and takes its reports of attempts.

    If `check` names the agent's check, all of these runs count as one kind of work.
    """

    journal: Journal
    memory: Memory | None
    reflector: Reflector
    sinks: Sequence[Sink] = ()
    open_days: float = OPEN_DAYS
    check: str = ""

    async def start(self, task: Task, instructions: str = "") -> NextTurn:
        def create() -> HeldRun:
            checkpoints.expire(self.journal)
            setting = Setting(instructions, self.check, getattr(self.memory, "project", ""))
            return HeldRun.create(self.journal, OUTSIDE, SavedRun(task), setting, self.open_days, held=True)

        return await self._go_on(await call(create), MOST_ATTEMPTS)

    async def report(
        self,
        run_id: str,
        output: Any,
        verdict: Verdict,
        *,
        final: bool = False,
        reflection: str = "",
        usage: Usage | None = None,
    ) -> NextTurn:
        """Add an attempt. A pass or `final` ends the run. The agent's own `reflection` replaces the reflector's."""

        def take() -> HeldRun:
            run = listing.find(self.journal.store, run_id)
            with self.journal.store.writing() as connection:
                row = checkpoints.locked(connection, run.run_id)
                if not row or row.state != "outside":
                    raise Conflict(f"run {run.run_id} takes no more attempts; recall lessons to start another")
                if row.held_until > time.time():
                    raise Conflict(f"run {run.run_id} is busy with another report; wait for its answer")
                held = HeldRun.take(self.journal, connection, row, self.open_days)
                news: list[events.Event] = [events.Reopened(), *_briefing(held.work)]
                if usage:
                    news.append(events.Charged("actor", usage))
                news += [events.Acted(output), events.Judged(verdict)]
                held.append(connection, news)
                if reflection.strip() and not verdict.passed:
                    advice = advise(reflection.strip(), held.work.result.trials, "agent")
                    held.append(connection, [events.Reflected(advice)])
                return held

        return await self._go_on(await call(take), 1 if final else MOST_ATTEMPTS)

    async def _go_on(self, held: HeldRun, attempts: int) -> NextTurn:
        options: dict[str, Any] = {"attempts": attempts, "stop": (), "memory": self.memory, "sinks": self.sinks}
        result = await resume(Reflexion(_wait_for_the_agent, wait_for_feedback, self.reflector, **options), held)
        return NextTurn(result, Progress.of(held.work.history).brief if result.waiting else None)


def _briefing(work: SavedRun) -> list[events.Event]:
    """Return the `Briefed` event that an attempt needs, if it is missing because the last request was cut off."""
    result = work.result
    if result.waiting:
        return []
    return [events.Briefed(Brief.after(result.task, result.trials, Reflexion.window))]


async def _wait_for_the_agent(brief: Brief) -> NoReturn:
    raise Halt(reason="waiting")
