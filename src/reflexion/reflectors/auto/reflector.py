"""`Auto`, which makes the chosen move and records its outcome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING

from reflexion.core import ambient, events
from reflexion.core.budget import NOTHING
from reflexion.core.contracts import Reflector, prepare
from reflexion.core.errors import Halt, StoreError
from reflexion.core.pool import cut_short
from reflexion.core.result import Result
from reflexion.core.stop import as_reflection, times_seen
from reflexion.core.threads import call
from reflexion.core.values import Reflection, Task, Trial
from reflexion.models import Model, resolve
from reflexion.parsing.files import PathLike
from reflexion.reflectors.auto.choosing import CRITIC, FEEDBACK, GIVE_UP, PANEL, RETRY, choose, copies_when_revising
from reflexion.reflectors.auto.history import History, InProcessHistory, MoveOutcome, Owner
from reflexion.reflectors.auto.situation import Situation, made_progress, situation_of
from reflexion.reflectors.critic import Critic
from reflexion.reflectors.feedback import Feedback
from reflexion.reflectors.panel import Panel
from reflexion.reflectors.retry import Retry

if TYPE_CHECKING:
    from reflexion.store import Store

_SAYS_NOTHING = ("error", "interrupted", "waiting", "unchecked")  # endings that say nothing about a move
_ADVICE = 60  # estimated tokens of a critic's reply
_WORDING = 60  # estimated tokens of the fixed text in its prompt
_UNREPORTED = 2000  # tokens assumed for each attempt of an agent that reports no usage, whichever move led to it


@dataclass(frozen=True)
class Auto:
    """After each failure, picks a fresh sample, the check's feedback, the critic, the panel, or giving up.

    It starts with the cheapest move that fits, escalates when attempts stop improving, and learns which move solves
    most per token. What it learns lasts as long as the object, or is kept in `store`. `model` runs the critic and the
    panel; without a model, those two moves are not used. `template` replaces the critic's prompt.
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
        run = ambient.current()
        if run and any(trial.reflection and trial.reflection.move for trial in run.trials):
            run.listen(_Recounter(self, run))  # the run is taken up again, perhaps with a person's grade

    def recount(self, end: Result) -> None:
        """Record what came of each move of a run, by the verdicts that it has now. A person may have given them."""
        if end.stop_reason in _SAYS_NOTHING or cut_short(end):
            return
        owner = _owner(end)
        for attempt, trial in enumerate(end.trials[:-1], start=1):
            if not trial.reflection or not trial.reflection.move:
                continue
            situation = self._situation_of(replace(end, trials=end.trials[:attempt]))
            known = [one for one in self._history.latest(situation, owner) if one.run_id == end.run_id]
            guess = MoveOutcome(
                end.run_id, attempt, trial.reflection.move, False, False, _tokens(end) // len(end.trials)
            )
            outcome = next((one for one in known if one.attempt == attempt), guess)
            outcome = replace(outcome, solved=_was_solved(end, attempt), passed=end.passed)
            self._history.add(situation, outcome, owner)

    def _situation_of(self, so_far: Result) -> Situation:
        return situation_of(so_far, self.resolved.name if self.resolved else None)

    async def __call__(self, trials: Sequence[Trial]) -> Reflection:
        run = ambient.current()
        so_far = replace(run.result if run else Result("", trials[-1].task), trials=tuple(trials))
        situation = self._situation_of(so_far)
        costs = {move: cost for move, cost in _guessed_costs(so_far).items() if move in self._moves}
        outcomes = await self._recall(situation, _owner(so_far))
        choice = choose(trials, situation.stage, costs, outcomes)
        if run:
            run.listen(_MoveRecorder(self._history, situation, choice.move, run))
        if choice.move == GIVE_UP:
            raise Halt(choice.why)
        reflection = await self._make(choice.move, trials, run)
        if not reflection:
            return Reflection("", revise=False, source=RETRY, why=str(choice), move=choice.move)
        reflection = replace(reflection, move=choice.move)
        if reflection.revise and copies_when_revising(outcomes):
            return replace(reflection, revise=False, why=f"{choice}; afresh, since revisions here come back unchanged")
        return replace(reflection, why=str(choice))

    async def _make(self, move: str, trials: Sequence[Trial], run: ambient.Run | None) -> Reflection | None:
        """Run the reflector for `move`. If it fails within a run, fall back to the check's feedback."""
        with run.optional("reflector", "the check's feedback stands in") if run else nullcontext():
            return as_reflection(await call(self._moves[move], trials), trials)
        return await Feedback()(trials)

    async def _recall(self, situation: Situation, owner: Owner) -> Sequence[MoveOutcome]:
        if self.store is None:
            return self._history.latest(situation, owner)
        try:
            return await call(self._history.latest, situation, owner)
        except StoreError as error:
            ambient.warn(f"auto goes without its history: {error}")
            return ()


class _MoveRecorder:
    """A sink that adds one move's outcome to the history when its run ends."""

    def __init__(self, history: History, situation: Situation, move: str, run: ambient.Run) -> None:
        self._history = history
        self._situation = situation
        self._move = move
        self._run = run
        self._before = run.result
        self._after: Result | None = None

    def __call__(self, event: events.Event) -> None:
        if event.run_id == self._before.run_id and isinstance(event, events.Judged | events.Ended):
            self._after = self._after or self._run.result
            if isinstance(event, events.Ended):
                self._record(self._after, self._run.result)

    def _record(self, after: Result, end: Result) -> None:
        if end.stop_reason in _SAYS_NOTHING or cut_short(end):
            return
        attempt = len(self._before.trials)
        tokens = _tokens(after) - _tokens(self._before)
        was_revised = len(after.trials) > attempt and after.trials[-1].brief.last_output is not None
        copied = None
        if was_revised:
            copied = times_seen(after.trials[-2:]) > 1
        outcome = MoveOutcome(end.run_id, attempt, self._move, _was_solved(end, attempt), end.passed, tokens, copied)
        try:
            self._history.add(self._situation, outcome, _owner(end))
        except StoreError as error:
            self._run.warn(f"auto cannot keep what it learns: {error}")


@dataclass(frozen=True)
class _Recounter:
    """A sink that has the moves from before a run's restart counted when it ends."""

    auto: Auto
    run: ambient.Run

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.Ended) and event.run_id == self.run.result.run_id:
            self.auto.recount(self.run.result)


def _was_solved(end: Result, attempt: int) -> bool:
    """Whether the move after `attempt` led to a pass, with progress at every attempt on the way."""
    is_steady = all(made_progress(end.trials[:count]) for count in range(attempt + 1, len(end.trials)))
    return end.passed and is_steady


def _owner(run: Result) -> Owner:
    return Owner(run.task.user or "", run.project)


def _history_in(store: PathLike | Store | None) -> History:
    if store is None:
        return InProcessHistory()
    from reflexion.reflectors.auto.stored import StoredHistory

    return StoredHistory(store)


def _tokens(run: Result) -> int:
    """Return the tokens that `run` has spent, with a flat estimate for an actor that reports none."""
    reported = run.usage.get("actor", NOTHING).with_replays.tokens
    spent = run.spent.with_replays.tokens
    if reported:
        return spent
    return spent + _UNREPORTED * len(run.trials)


def _guessed_costs(run: Result) -> dict[str, float]:
    """Return the estimated tokens of each move that is worth considering, including the attempt that follows it."""
    last = run.trials[-1]
    attempt = (_tokens(run) - run.usage.get("reflector", NOTHING).with_replays.tokens) / len(run.trials)
    failure = len(last.attempt.text + last.verdict.feedback) / 4
    steps = sum(len(step.text) for step in last.attempt.steps)
    critique = min(len(last.task.prompt) + steps, Critic.prompt_limit) / 4 + failure + _WORDING + _ADVICE
    costs = {RETRY: attempt}
    if last.verdict.feedback.strip():
        costs[FEEDBACK] = attempt + failure
        if len(run.trials) > 1 and run.trials[-2].is_retried_plainly:
            del costs[RETRY]  # or a run might end without ever being told what the check said
    return costs | {CRITIC: attempt + failure + critique, PANEL: attempt + failure + 4 * critique}
