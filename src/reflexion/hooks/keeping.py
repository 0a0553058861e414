"""The hooks' use of the store: the lessons for a conversation, and the record of a turn with what it taught."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from reflexion.core import events
from reflexion.core.ambient import Run
from reflexion.core.result import Result, result_of
from reflexion.core.setting import Setting
from reflexion.core.threads import wait_for
from reflexion.core.values import Lesson
from reflexion.hooks.history import history_of
from reflexion.hooks.options import HookOptions
from reflexion.hooks.state import Turn
from reflexion.memory.coding import CodingMemory, Drawn
from reflexion.memory.lessons import Lessons
from reflexion.memory.project import project_of
from reflexion.store import Store


class Keeper:
    """It uses neither a model nor an embedder, so a hook needs no key and loads no weights."""

    def __init__(self, root: Path, options: HookOptions) -> None:
        self._options = options
        self._store = Store(None)
        lessons = Lessons(self._store, embedder=None, writer=None, project=options.project or project_of(root))
        self._memory = CodingMemory(lessons, root, root / options.playbook if options.playbook else None)

    def __enter__(self) -> "Keeper":
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()

    def lessons_for_a_conversation(self, name: str) -> list[dict[str, Any]]:
        return [asdict(drawn) for drawn in self._memory.draw(user=None, conversation=name)]

    def record(self, turn: Turn, drawn: list[dict[str, Any]], reason: str, warning: str = "") -> Result:
        """Journal the turn, book how its lessons did, and return it as a run, with the new rules that it taught."""
        from reflexion.journal import Journal
        from reflexion.journal.writer import RunWriter
        from reflexion.monitoring import otlp

        lessons = [Drawn(**one) for one in drawn]
        shown = [Lesson(one.text, one.id) for one in lessons if one.shown]
        history = history_of(turn, shown, self._options.agent, self._memory.project)
        if warning:
            history.append(events.Warned(warning, run_id=history[0].run_id))
        later: list[events.Event] = []
        wait_for(self._learn(history, lessons, reason, later))
        history += later[1:]  # the first is the run's start again
        writer = RunWriter(self._store, Journal(self._store).redact, [])
        writer.commit(lambda connection: writer.append(connection, history))
        for sink in otlp.sinks():
            for event in history:
                sink(event)
        return result_of(history)

    async def _learn(
        self, history: list[events.Event], drawn: list[Drawn], reason: str, later: list[events.Event]
    ) -> None:
        assert isinstance(history[0], events.Started)
        async with Run(history[0].task, Setting(), None, [later.append], history) as run:
            run.stop(reason)
            self._memory.book(run.result, drawn)
            for lesson in self._memory.learn(run.result):
                if lesson.count == 1:  # the others were known, and are only confirmed
                    run.emit(events.Learned(Lesson(lesson.text, lesson.id)))
