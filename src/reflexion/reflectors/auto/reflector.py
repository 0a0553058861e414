"""`Auto`: makes the chosen move, and watches what comes of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING

from reflexion.core import ambient, events
from reflexion.core.budget import NOTHING
from reflexion.core.contracts import Reflector, prepare
from reflexion.core.errors import Halt, StoreError
from reflexion.core.files import PathLike
from reflexion.core.result import Result
from reflexion.core.stop import as_reflection
from reflexion.core.threads import call
from reflexion.core.values import Reflection, Task, Trial
from reflexion.models import Model, resolve
from reflexion.reflectors.auto.choosing import CRITIC, FEEDBACK, GIVE_UP, PANEL, RETRY, choose
from reflexion.reflectors.auto.history import History, InProcess, Outcome
from reflexion.reflectors.auto.situation import Situation, made_progress, situation_of
from reflexion.reflectors.critic import Critic
from reflexion.reflectors.feedback import Feedback
from reflexion.reflectors.panel import Panel
from reflexion.reflectors.retry import Retry

if TYPE_CHECKING:
    from reflexion.store import Store

_ADVICE, _WORDING = 60, 60  # tokens, guessed


@dataclass(frozen=True)
class Auto:
    """After each failure, picks a fresh sample, the check's feedback, the critic, the panel, or giving up.

    It starts with the cheapest move that fits, escalates when attempts stop improving, and learns which move solves
    most per token. What it learns lasts as long as the object, or is kept in `store`. `model` is that of the critic and
    the panel; without one, it does without them. `template` replaces the critic's prompt.
    """

    model: str | Model | None = None
    _: KW_ONLY
    store: PathLike | Store | None = field(default=None, compare=False)
    template: str | None = None
    seed: int | None = None
    resolved: Model | None = field(init=False, repr=False, compare=False)
    _moves: Mapping[str, Reflector] = field(init=False, repr=False, compare=False)
    _history: History = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        model = None if self.model is None else resolve(self.model)
        moves: dict[str, Reflector] = {RETRY: Retry(), FEEDBACK: Feedback()}
        if model:
            moves[CRITIC] = Critic(model, template=self.template, seed=self.seed)
            moves[PANEL] = Panel(model, seed=self.seed)
        vars(self).update(resolved=model, _moves=moves, _history=_history_in(self.store))

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.resolved)

    async def __call__(self, trials: Sequence[Trial]) -> Reflection:
        run = ambient.current()
        so_far = replace(run.result if run else Result("", trials[-1].task), trials=tuple(trials))
        situation = situation_of(so_far, self.resolved.name if self.resolved else None)
        costs = {move: cost for move, cost in _guessed_costs(so_far).items() if move in self._moves}
        choice = choose(trials, situation.stage, costs, await self._recall(situation))
        watch = _Watch(self._history, situation, choice.move, so_far)
        if choice.move == GIVE_UP:
            watch.note(solved=False)
            raise Halt(choice.why)
        reflection = as_reflection(await call(self._moves[choice.move], trials), trials)
        if run:
            watch.follow(run)
        return replace(reflection or Reflection("", revise=False, source=RETRY), why=str(choice))

    async def _recall(self, situation: Situation) -> Sequence[Outcome]:
        if self.store is None:
            return self._history.latest(situation)
        try:
            return await call(self._history.latest, situation)
        except StoreError as error:
            ambient.warn(f"auto goes without its history: {error}")
            return ()


class _Watch:
    """A sink for one move. The move has solved the task if the run passes with progress at each attempt from it on."""

    def __init__(self, history: History, situation: Situation, move: str, before: Result) -> None:
        self._history, self._situation, self._move, self._before = history, situation, move, before
        self._tokens = 0
        self._run: ambient.Run | None = None

    def follow(self, run: ambient.Run) -> None:
        self._run = run
        run.listen(self)

    def __call__(self, event: events.Event) -> None:
        if not self._run or event.run_id != self._before.run_id or not isinstance(event, events.Judged):
            return
        now, passed = self._run.result, event.verdict.passed
        if is_next := len(now.trials) == len(self._before.trials) + 1:
            self._tokens = _tokens(now) - _tokens(self._before)
        if is_next or passed:
            self.note(solved=passed)
        if not made_progress(now.trials):
            self._run = None

    def note(self, solved: bool) -> None:
        before = self._before
        outcome = Outcome(before.run_id, len(before.trials), self._move, solved, self._tokens)
        try:
            self._history.put(self._situation, outcome, before.task.user)
        except StoreError as error:
            ambient.warn(f"auto cannot keep what it learns: {error}")


def _history_in(store: PathLike | Store | None) -> History:
    if store is None:
        return InProcess()
    from reflexion.reflectors.auto.stored import Stored

    return Stored(store)


def _tokens(run: Result) -> int:
    """An agent that reports no usage is taken to spend what it reads and writes."""
    spent = run.spent.with_replays.tokens
    if run.usage.get("actor", NOTHING).with_replays.tokens:
        return spent
    return spent + sum(len(str(trial.brief) + trial.attempt.text) // 4 + 1 for trial in run.trials)


def _guessed_costs(run: Result) -> dict[str, float]:
    last = run.trials[-1]
    attempt = (_tokens(run) - run.usage.get("reflector", NOTHING).with_replays.tokens) / len(run.trials)
    failure = len(last.attempt.text + last.verdict.feedback) / 4
    steps = sum(len(step.text) for step in last.attempt.steps)
    critique = min(len(last.task.prompt) + steps, Critic.prompt_limit) / 4 + failure + _WORDING + _ADVICE
    costs = {RETRY: attempt}
    if last.verdict.feedback.strip():
        costs[FEEDBACK] = attempt + failure
    return costs | {CRITIC: attempt + failure + critique, PANEL: attempt + failure + 4 * critique}
