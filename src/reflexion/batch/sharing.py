"""Sharing attempts between the arms of a comparison: an arm replays any attempt made earlier for the same brief."""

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
    """One recorded attempt: the actor's events and output, and the evaluator's events and verdict."""

    acting: list[events.Stepped | events.Charged] = field(default_factory=list)
    acted: events.Acted | None = None
    checking: list[events.Stepped | events.Charged] = field(default_factory=list)
    verdict: Verdict | None = None


class SharedAttempts:
    """The attempts at one task, starting with those of the run `earlier`. The arms must run one after another."""

    def __init__(self, earlier: Sequence[events.Event] = ()) -> None:
        self._kept: dict[object, _SharedAttempt] = {}
        self._earlier = earlier

    def shared_by(self, loop: Reflexion, so_far: Sequence[events.Event]) -> Reflexion:
        """Return a copy of `loop` that records and replays attempts, for one run whose earlier events are `so_far`."""
        for history in (self._earlier, so_far):
            actor = _ReplayingActor(loop, self._kept)
            for event in history:
                actor.hear(event)
        self._earlier = ()
        return replace(loop, actor=actor, evaluator=_ReplayingEvaluator(actor, loop.evaluator), sinks=[actor.hear])


class _ReplayingActor:
    """The actor and the sink of one run. `now` is the current attempt, which is replayed if it has a verdict."""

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
            return  # the outer run reports a nested run's spending too
        if isinstance(event, events.Briefed):
            key = _key(event.brief)
            if key not in self._kept or self._kept[key].verdict is None:
                self._kept[key] = _SharedAttempt()
            self.now = self._kept[key]
        elif self.now.verdict is None:
            match event:
                case events.Stepped() | events.Charged() if self.now.acted:
                    self.now.checking.append(event)
                case events.Stepped() | events.Charged():
                    self.now.acting.append(event)
                case events.Acted():
                    self.now.acted = event
                case events.Judged(verdict):
                    self.now.verdict = verdict


@dataclass(frozen=True)
class _ReplayingEvaluator:
    actor: _ReplayingActor
    evaluator: Evaluator

    @property
    def kind(self) -> str:
        return kind_of(self.evaluator)

    async def prepare(self, task: Task) -> None:
        await prepare(task, self.evaluator)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        verdict = self.actor.now.verdict
        if verdict is None:
            return await judge(self.evaluator, task, attempt)
        _replay(self.actor.now.checking)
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
