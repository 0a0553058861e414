"""Running the arms of a comparison."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from reflexion.batch import loading
from reflexion.batch.scheduling import BatchOptions, ends_the_item
from reflexion.batch.work_items import History, WorkItem
from reflexion.compare import arms as arms_module
from reflexion.compare.arm_runs import ArmRun, Unit, arm_run_of, spent_in_all
from reflexion.compare.arms import RETRY
from reflexion.compare.estimate import Estimate, estimate
from reflexion.compare.report import Report
from reflexion.core import events
from reflexion.core.contracts import Evaluator, Memory, Reflector, expect, judge, prepare
from reflexion.core.result import Result, result_of
from reflexion.core.threads import call, wait_for
from reflexion.core.values import Task, Trial
from reflexion.loop import Reflexion

_LONGEST_RETRY = 10  # times the loop's attempts
_RULINGS = {
    "passed_right": (True, True),
    "passed_wrong": (True, False),
    "failed_right": (False, True),
    "failed_wrong": (False, False),
}


@dataclass(frozen=True)
class Compare(BatchOptions):
    """Runs the actor and evaluator of `loop` on the same tasks in several `arms`, and compares each with plain retry.

    An arm is `once`, `retry`, `feedback`, `critic`, `panel`, `auto`, `own` (the loop's reflector) or a name in
    `reflectors`, with or without `+lessons`. Each arm with `+lessons` gets an empty memory from `lessons()`; the loop's
    own memory and sinks are not used. With a `grader`, which no arm sees, a task is solved only if the grader passes
    the output.
    """

    arms: str | Sequence[str] | None = None
    _: KW_ONLY
    reflectors: Mapping[str, Reflector] = field(default_factory=dict)
    lessons: Callable[[], Memory] | None = None
    grader: Evaluator | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grader is not None:
            expect(self.grader, "grader", "task", "attempt")
        self._loops()

    def estimate(self, tasks: loading.Tasks) -> Estimate:
        """Estimate what `run` will cost, without calling a model."""
        return estimate(self._loops(), [task for _, task in loading.with_places(loading.open_tasks(tasks))])

    async def run(self, tasks: loading.Tasks, *, on_progress: Callable[[Report], object] | None = None) -> Report:
        """Run the comparison. `on_progress` gets the report so far after each task, so an exception loses nothing."""
        tasks = await call(loading.open_tasks, tasks)
        return await _CompareRun(self, self._loops(), on_progress).run(list(loading.with_places(tasks)))

    def run_sync(self, tasks: loading.Tasks, **options: Any) -> Report:
        """Like `run`, for synchronous code. It also works under a running event loop."""
        return wait_for(self.run(tasks, **options))

    def _loops(self) -> dict[str, Reflexion]:
        return arms_module.loops(self.loop, self.arms, self.reflectors, self.lessons)


@dataclass
class _TaskState:
    """One task's state. `right` is the grader's verdict by output; `retried` the events of a retry that can go on."""

    task: Task
    courses: dict[str, ArmRun] = field(default_factory=dict)
    right: dict[object, bool] = field(default_factory=dict)
    retried: Sequence[events.Event] = ()


class _CompareRun:
    """The state of one call of `Compare.run`."""

    def __init__(
        self, compare: Compare, loops: Mapping[str, Reflexion], on_progress: Callable[[Report], object] | None
    ) -> None:
        self._grader = compare.grader
        self._loops = loops
        self._on_progress = on_progress
        self._executor = compare._executor(loops)
        self._states: dict[str | None, _TaskState] = {}
        self._finished: list[_TaskState] = []
        self._complete = False
        self._planned = 0
        self._models = set[str]()
        self._actor_spends = False
        self._courses: dict[str, dict[str, ArmRun]] = {}
        self._graded: Counter[tuple[bool, bool]] = Counter()
        self._warnings: Counter[str] = Counter()

    async def run(self, tasks: Sequence[tuple[str, Task]]) -> Report:
        self._planned = len(tasks)
        with self._executor.pool.shared():
            for place, task in tasks:
                await loading.check_task(self._loops[RETRY], place, task)
                await prepare(task, self._grader)
            for _, task in tasks[:1]:
                for loop in self._loops.values():
                    await loop.prepare(task)
        self._report()
        self._states = {task.id: _TaskState(task) for _, task in tasks}
        await self._executor.do((WorkItem(task, tuple(self._loops)) for _, task in tasks), self._take_arms)
        self._complete = await self._match_the_dearest_arm() and len(self._finished) == len(tasks)
        if self._complete:
            await self._executor.clean_up()
        report = self._report()
        if self._executor.fatal:
            raise self._executor.fatal
        return report

    async def _take_arms(self, item: WorkItem, histories: Sequence[History]) -> None:
        """Record each arm's run of a task. The task counts only if every arm has run it."""
        state = self._states[item.task.id]
        for name, history in zip(item.arms, histories, strict=False):
            arm_run = await self._arm_run(state, name, history)
            if arm_run:
                state.courses[name] = arm_run
        if len(state.courses) == len(item.arms):
            self._finished.append(state)
            self._courses[str(state.task.id)] = state.courses
            self._report()

    async def _match_the_dearest_arm(self) -> bool:
        """Give plain retry further attempts at the tasks it has not passed, until it has spent as much as any arm.

        Return False if a round of attempts was cut short.
        """
        usual = self._loops[RETRY].attempts
        for attempts in range(usual + 1, usual * _LONGEST_RETRY + 1):
            waiting = [state for state in self._finished if state.retried]
            if not waiting or max(map(self._spent_in, self._loops)) <= self._spent_in(RETRY):
                break
            longer = await self._retry(waiting, attempts)
            if len(longer) < len(waiting):
                return False  # half a round would favour the tasks that had their turn
            for state, arm_run in longer:
                state.courses[RETRY] = arm_run
        return True

    async def _retry(self, waiting: Sequence[_TaskState], attempts: int) -> list[tuple[_TaskState, ArmRun]]:
        longer = []

        def extension(state: _TaskState) -> WorkItem:
            had_an_error = any(one.error for one in state.courses.values())
            return WorkItem(state.task, (RETRY,), attempts, state.retried, had_an_error)

        async def take(item: WorkItem, histories: Sequence[History]) -> None:
            state = self._states[item.task.id]
            arm_run = await self._arm_run(state, RETRY, histories[0])
            if arm_run:
                longer.append((state, arm_run))
                self._report()

        await self._executor.do(map(extension, waiting), take)
        return longer

    async def _arm_run(self, state: _TaskState, name: str, history: History) -> ArmRun | None:
        result = result_of(history)
        if ends_the_item(result, self._executor):
            return None
        self._note(result, history)
        if name == RETRY:
            state.retried = history if result.stop_reason == "attempts" else ()
        if self._grader is None:
            return arm_run_of(result, history, lambda trial: trial.verdict.passed)
        await self._grade(self._grader, state, result.trials)
        return arm_run_of(result, history, lambda trial: state.right.get(_answer(trial), False))

    async def _grade(self, grader: Evaluator, state: _TaskState, trials: Sequence[Trial]) -> None:
        for trial in trials:
            if trial.attempt.output is not None:
                answer = _answer(trial)
                if answer not in state.right:
                    state.right[answer] = (await judge(grader, state.task, trial.attempt)).passed
                    self._graded[trial.verdict.passed, state.right[answer]] += 1

    def _note(self, result: Result, history: History) -> None:
        self._models.update(result.models.values())
        self._actor_spends |= "actor" in result.usage and result.usage["actor"].with_replays.tokens > 0
        warnings = [event for event in history if isinstance(event, events.Warned)]
        self._warnings.update(warning.message for warning in warnings if warning.code != "retry")

    @property
    def _unit(self) -> Unit:
        """The unit of spend: attempts if the actor reports no tokens, else money for several models, else tokens.

        Money is used where it is known because the tokens of different models are not worth the same.
        """
        if not self._actor_spends:
            return "attempts"
        if len(self._models) > 1 and self._executor.pool.spent.with_replays.cost:
            return "money"
        return "tokens"

    def _spent_in(self, name: str) -> float:
        return spent_in_all((state.courses[name] for state in self._finished), self._unit)

    def _report(self) -> Report:
        report = Report(
            planned=self._planned,
            attempts=self._loops[RETRY].attempts,
            unit=self._unit,
            paid=replace(self._executor.pool.spent, replayed=None),
            stopped="" if self._complete else self._executor.stopped,
            names=tuple(self._loops),
            has_a_playbook=any(map(arms_module.has_a_playbook, self._loops.values())),
            courses=dict(self._courses),
            check={name: self._graded[rulings] for name, rulings in _RULINGS.items()} if self._grader else None,
            warnings=dict(self._warnings.most_common(5)),
        )
        if self._on_progress:
            self._on_progress(report)
        return report


def _answer(trial: Trial) -> object:
    return trial.attempt.text, trial.attempt.actions
