"""The loop: recall, act, evaluate, reflect, and try again."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from reflexion.borrowing import act_with_own_values
from reflexion.core import events
from reflexion.core.ambient import Run
from reflexion.core.budget import Budget
from reflexion.core.contracts import Actor, Evaluator, Memory, Reflector, Sink, StopRule, expect, judge
from reflexion.core.errors import AttemptFailed, expect_kind, require_count
from reflexion.core.nesting import Nestable
from reflexion.core.result import Result
from reflexion.core.secrets import masked
from reflexion.core.stop import DEFAULT_STOP, as_reflection
from reflexion.core.threads import call, wait_for
from reflexion.core.values import Attempt, Brief, Example, Lesson, Task, Verdict, snapshot


@dataclass(frozen=True)
class Reflexion(Nestable):
    """Runs `actor` until `evaluator` passes it, with the advice of `reflector` between attempts.

    A pass, `attempts` and `budget` always end a run; `stop` holds further rules. Each brief shows the last `window`
    reflections. The object holds no run state, so one can serve many runs at once, or be another loop's actor.
    """

    actor: Actor
    evaluator: Evaluator
    reflector: Reflector
    _: KW_ONLY
    attempts: int = 3
    window: int = 3
    stop: Sequence[StopRule] = DEFAULT_STOP
    budget: Budget | None = None
    memory: Memory | None = None
    sinks: Sequence[Sink] = ()

    def __post_init__(self) -> None:
        expect(self.actor, "actor", "brief")
        expect(self.evaluator, "evaluator", "task", "attempt")
        expect(self.reflector, "reflector", "trials")
        expect_kind(self.budget, Budget | None, "budget", "Budget(tokens=...)")
        expect_kind(self.stop, Sequence, "stop", "[rule, ...]")
        expect_kind(self.sinks, Sequence, "sinks", "[sink, ...]")
        require_count("attempts", self.attempts, least=1)
        require_count("window", self.window, least=0)

    async def run(self, task: str | Task) -> Result:
        """Return the best attempt at `task`. An error is raised with the partial result as its `result`."""
        return await self.resume(task if isinstance(task, Task) else Task(task), history=())

    async def resume(self, task: Task, history: Sequence[events.Event]) -> Result:
        """Continue the run whose events so far are `history`."""
        async with Run(task, self.setting, self.budget, self.sinks, history) as run:
            await self.prepare(task)
            async with run.until_halted():
                run.stop(await self._solve(task, run))
            if self.memory is not None and not run.result.waiting:
                with run.optional("memory", "nothing was learned"):
                    for lesson in await call(self.memory.learn, run.result) or ():
                        run.emit(events.Learned(Lesson(lesson.text, lesson.id)))
        return run.result

    def run_sync(self, task: str | Task) -> Result:
        """Call `run` and block until it ends. This works under a running event loop too."""
        return wait_for(self.run(task))

    async def _solve(self, task: Task, run: Run) -> str:
        """Return the stop reason once the run ends. Each step follows from the run so far, so it resumes anywhere."""
        while True:
            if run.trials and not run.result.unjudged:
                reason = await self._reflect(run)
                if reason:
                    return reason
            await run.tell(events.Judged(await self._attempt(task, run)))

    async def _attempt(self, task: Task, run: Run) -> Verdict:
        try:
            attempt = run.result.unjudged or await self._act(run)
            with run.role("evaluator"):
                return await judge(self.evaluator, task, attempt)
        except AttemptFailed as failure:
            return Verdict(False, feedback=masked(str(failure)))

    async def _act(self, run: Run) -> Attempt:
        run.check_budget()
        brief = Brief.after(run.task, run.trials, self.window, await self._recall(run))
        await run.tell(events.Briefed(brief))
        with run.role("actor"):
            output = await act_with_own_values(self.actor, brief, run)
        await run.tell(events.Acted(snapshot(output)))
        return Attempt(output, run.steps)

    async def _recall(self, run: Run) -> Sequence[Lesson | Example]:
        if self.memory is not None:
            with run.optional("memory", "no lessons are shown"):
                return await call(self.memory.recall, run.result)
        return ()

    async def _reflect(self, run: Run) -> str | None:
        """Return why the run ends here, or else get advice for the next attempt and return None."""
        if run.result.passed:
            return "passed"
        reason = self._stop_reason(run)
        if reason or len(run.trials) >= self.attempts:
            return reason or "attempts"
        run.check_budget()
        if not run.trials[-1].reflection:
            with run.optional("reflector", "this is a plain retry"):
                reflection = as_reflection(await call(self.reflector, run.trials), run.trials)
                if reflection:
                    await run.tell(events.Reflected(reflection))
        if run.trials[-1].reflection:
            return self._stop_reason(run)
        return None

    def _stop_reason(self, run: Run) -> str | None:
        for rule in self.stop:
            reason = rule(run.trials)
            if reason:
                return reason if isinstance(reason, str) else "stalled"
        return None
