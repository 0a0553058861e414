"""An actor that gives the work to other actors."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

from reflexion.actors.dialogue import Dialogue, ToolUser
from reflexion.actors.tools import Tool, require_name
from reflexion.core.contracts import Actor, expect, prepare
from reflexion.core.errors import AttemptFailed, InputError
from reflexion.core.templates import read_prompt
from reflexion.core.text import as_text, shorten
from reflexion.core.threads import call
from reflexion.core.values import Brief, Task
from reflexion.models import ToolCall
from reflexion.models.protocol import ToolSpec

_TAKES_A_TASK = {"type": "object", "properties": {"task": {"type": "string"}}, "required": ["task"]}
_TAKES_NOTHING = {"type": "object", "properties": {}}


@dataclass(frozen=True)
class Supervisor(ToolUser):
    """Lets `model` give parts of the task to `workers` by name, and answer from their results.

    A worker is any actor, or a pair of an actor and a description of it. The default description is the actor's
    instructions or docstring. With `hand_over`, one worker gets the whole brief and its output is the answer. Each
    choice is recorded as a `delegation` step.
    """

    workers: Mapping[str, Actor | tuple[Actor, str]]
    _: KW_ONLY
    hand_over: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.workers, Mapping) or not self.workers:
            raise InputError('a supervisor needs workers by name, as in {"billing": actor, "support": actor}')
        for name, (actor, _) in self._team.items():
            expect(actor, f"worker {require_name(name, 'a worker')}", "brief")
        super().__post_init__()

    async def prepare(self, task: Task) -> None:
        await super().prepare(task)
        await prepare(task, *(actor for actor, _ in self._team.values()))

    async def __call__(self, brief: Brief) -> Any:
        if self.hand_over:
            takes = _TAKES_NOTHING
            role = "hand_over"
            protocol = "hand_over_protocol"
            template: str | None = self.template or read_prompt(__file__, "hand_over_brief.txt")
        else:
            takes = _TAKES_A_TASK
            role = "supervisor"
            protocol = "react"
            template = self.template or None
        tools = [
            Tool(ToolSpec(name, purpose, takes), partial(self._delegate, actor, brief), "delegation", self.hand_over)
            for name, (actor, purpose) in self._team.items()
        ]
        settings = self._settings(brief, read_prompt(__file__, f"{role}.txt"))
        wording = read_prompt(__file__, f"{protocol}.txt")
        return await self._converse(
            Dialogue(brief.draft(template), settings, tools, wording, self._implied_call, self.hand_over)
        )

    @property
    def _team(self) -> dict[str, tuple[Actor, str]]:
        return {name: one if isinstance(one, tuple) else (one, _purpose(one)) for name, one in self.workers.items()}

    def _implied_call(self, reply: str) -> ToolCall | None:
        """With `hand_over`, return a call to the one worker that `reply` names. A negated mention does not count."""
        reply = re.sub(
            r"(?i)(?:\bnot|n't|\brather than|\binstead of)\b[^.,;:\n]*?(?= but |[.,;:\n]|$)", "", reply[:4000]
        )
        named = [name for name in self.workers if re.search(rf"(?<![\w-]){name}(?![\w-])", reply, re.IGNORECASE)]
        if self.hand_over and len(named) == 1:
            return ToolCall(named[0])
        return None

    async def _delegate(self, worker: Actor, brief: Brief, arguments: dict[str, Any]) -> Any:
        # The last attempt's output and actions may be another worker's, so only the advice goes along.
        advice = Brief(brief.task, attempt=brief.attempt, lessons=brief.lessons, reflections=brief.reflections)
        if self.hand_over:
            return await call(worker, replace(advice, examples=brief.examples))
        text = as_text(arguments.get("task")).strip()
        if not text:
            raise AttemptFailed('say what the worker should do, as task="..."')
        return await call(worker, replace(advice, task=replace(brief.task, prompt=text)))


def _purpose(worker: Any) -> str:
    """Return a description of `worker`, from its instructions or its docstring."""
    while hasattr(worker, "actor"):  # a nested loop is described by its actor
        worker = worker.actor
    return shorten(getattr(worker, "instructions", None) or (inspect.isroutine(worker) and worker.__doc__) or "", 300)
