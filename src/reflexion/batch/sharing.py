"""An attempt that one arm has paid for serves every arm that reaches the same brief."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from reflexion.core import ambient, events
from reflexion.core.contracts import Evaluator, act, judge, prepare
from reflexion.core.errors import AttemptFailed
from reflexion.core.setting import kind_of
from reflexion.core.values import Attempt, Brief, Task, Verdict, snapshot
from reflexion.loop import Reflexion


@dataclass
class _SharedAttempt:
    """One attempt: what happened while it was made and while it was checked, and what came of each."""

    acting: list[events.Stepped | events.Charged] = field(default_factory=list)
    acted: events.Acted | None = None
    checking: list[events.Stepped | events.Charged] = field(default_factory=list)
    verdict: Verdict | None = None


class SharedAttempts:
    """The attempts at one task, starting with those of the run `earlier`. The arms must take their turns in order."""

    def __init__(self, earlier: Sequence[events.Event] = ()) -> None:
        self._kept: dict[object, _SharedAttempt] = {}
        self._earlier = earlier

    def shared_by(self, loop: Reflexion, so_far: Sequence[events.Event]) -> Reflexion:
        """`loop` for one run, of which the events `so_far` have happened."""
        for history in (self._earlier, so_far):
            turn = _ReplayingActor(loop, self._kept)
            for event in history:
                turn.hear(event)
        self._earlier = ()
        return replace(loop, actor=turn, evaluator=_ReplayingEvaluator(turn, loop.evaluator), sinks=[turn.hear])


class _ReplayingActor:
    """One run's actor and sink. `now` is the attempt under way, which is a replay if it has its verdict."""

    def __init__(self, loop: Reflexion, kept: dict[object, _SharedAttempt]) -> None:
        self._loop = loop
        self._kept = kept
        self.instructions = getattr(loop.actor, "instructions", "")
        self._run_id = ""
        self.now = _SharedAttempt()

    async def prepare(self, task: Task) -> None:
        await prepare(task, self._loop.actor)

    async def __call__(self, brief: Brief) -> Any:
        if self.now.verdict is None:
            return await act(self._loop.actor, brief)
        _replay(self.now.acting)
        if self.now.acted is None:
            raise AttemptFailed(self.now.verdict.feedback)
        return snapshot(self.now.acted.output)

    def hear(self, event: events.Event) -> None:
        self._run_id = self._run_id or event.run_id
        if event.run_id != self._run_id:
            return  # a nested run's spending is told again by the run around it
        if isinstance(event, events.Briefed):
            key = _key(event.brief)
            if key not in self._kept or self._kept[key].verdict is None:
                self._kept[key] = _SharedAttempt()
            self.now = self._kept[key]
        elif self.now.verdict is None:
            match event:
                case events.Stepped() | events.Charged():
                    (self.now.checking if self.now.acted else self.now.acting).append(event)
                case events.Acted():
                    self.now.acted = event
                case events.Judged(verdict):
                    self.now.verdict = verdict


@dataclass(frozen=True)
class _ReplayingEvaluator:
    turn: _ReplayingActor
    evaluator: Evaluator

    @property
    def kind(self) -> str:
        return kind_of(self.evaluator)

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.evaluator)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        verdict = self.turn.now.verdict
        if verdict is None:
            return await judge(self.evaluator, task, attempt)
        _replay(self.turn.now.checking)
        return verdict


def _key(brief: Brief) -> object:
    lessons = tuple(lesson.text for lesson in brief.lessons)
    examples = tuple((example.prompt, example.answer) for example in brief.examples)
    told = (brief.reflections, brief.last_output, brief.feedback, brief.last_actions)
    return brief.attempt, lessons, examples, told


def _replay(happened: list[events.Stepped | events.Charged]) -> None:
    for event in happened:
        if isinstance(event, events.Stepped):
            ambient.record(event.step)
        else:
            ambient.book(event.usage.as_replay(), event.call)
