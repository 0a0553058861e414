"""Lessons for coding agents, over the Model Context Protocol."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from reflexion.background.outside import NextTurn, Outside
from reflexion.core.errors import InputError, NotFound, ReflexionError
from reflexion.core.setting import CODING_AGENT
from reflexion.core.templates import read_prompt
from reflexion.core.text import clip
from reflexion.core.threads import call
from reflexion.core.values import Task, Verdict
from reflexion.journal import listing

_LONGEST = 200_000  # characters of any text
_LONGEST_ADVICE = 4000  # it may be a whole test log, and clients refuse a result of 25,000 tokens
# A tool without hints counts as one that destroys data and reaches the outside world.
_ONLY_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)

_Task = Annotated[str, Field(max_length=_LONGEST, description="The task, in the user's words.")]
_RunId = Annotated[str, Field(description="From recall_lessons. Without one, give the task.")]
_Output = Annotated[str, Field(max_length=_LONGEST, description="What you produced: the answer, code or diff.")]
_Feedback = Annotated[str, Field(max_length=_LONGEST, description="What the test, check or user said, word for word.")]


class ToolReply(BaseModel):
    run_id: str
    lessons: list[str] = Field(description="Advice from earlier tasks. Follow what applies.")
    reflection: str | None
    learned: list[str]
    next: str


def create(outside: Outside, user: str | None, tags: Sequence[str] = ()) -> MCPServer[Any]:
    """Build the MCP server. Every run belongs to `user`, so an agent cannot choose whose lessons it reads."""
    outside = replace(outside, check=CODING_AGENT)
    server: MCPServer[Any] = MCPServer(
        "reflexion",
        instructions=read_prompt(__file__, "instructions.txt"),
        version=version("reflexion-loop"),
        log_level=None,
    )

    async def run_for(run_id: str, task: str) -> str:
        """Return the id of the user's run `run_id`. Without an id, start a run for `task`."""
        if not run_id and not task.strip():
            raise InputError("give the run_id from recall_lessons, or else the task")
        if not run_id:  # the attempt was made without lessons, so none can have the credit or the blame
            turn = await replace(outside, memory=None).start(Task(task, user=user, tags=tags))
            return turn.result.run_id
        try:
            run = await call(listing.find, outside.journal.store, run_id)
        except InputError:
            run = None
        if not run or run.user != user:
            raise NotFound("there is no run with that id; call recall_lessons to start one")
        return run.run_id

    @server.tool(annotations=_ONLY_ADDS)
    async def recall_lessons(task: _Task) -> ToolReply:
        """Call this before you start a task. It gives what was learned on similar tasks, and a run_id."""
        with _explained():
            return _reply(await outside.start(Task(task, user=user, tags=tags)))

    @server.tool(annotations=_ONLY_ADDS)
    async def reflect(
        output: _Output,
        feedback: _Feedback,
        run_id: _RunId = "",
        task: _Task = "",
        reflection: Annotated[str, Field(max_length=2000, description="Your own: the cause, and one change.")] = "",
    ) -> ToolReply:
        """Call this when an attempt has failed a test or was rejected. It gives advice and lessons for the next one."""
        with _explained():
            verdict = Verdict(False, feedback=feedback)
            return _reply(await outside.report(await run_for(run_id, task), output, verdict, reflection=reflection))

    @server.tool(annotations=_ONLY_ADDS)
    async def report_outcome(
        passed: Annotated[bool, Field(description="True only if a test, a check or the user confirmed it.")],
        output: _Output,
        run_id: _RunId = "",
        task: _Task = "",
        feedback: _Feedback = "",
    ) -> ToolReply:
        """Call this once, with your last attempt. A fix that passed becomes a lesson, and lessons are measured."""
        with _explained():
            verdict = Verdict(passed, feedback=feedback)
            return _reply(await outside.report(await run_for(run_id, task), output, verdict, final=True))

    return server


def _reply(turn: NextTurn) -> ToolReply:
    fields = turn.to_dict()
    return ToolReply(
        run_id=fields["run_id"],
        lessons=[lesson["text"] for lesson in fields["lessons"]],
        reflection=fields["reflection"] and clip(fields["reflection"], _LONGEST_ADVICE),
        learned=[lesson["text"] for lesson in fields["learned"]],
        next="Nothing."
        if fields["done"]
        else "Make an attempt. Then call reflect if you try again, or report_outcome.",
    )


@contextmanager
def _explained() -> Iterator[None]:
    """Turn reflexion's errors into a `ToolError`, the only kind whose text reaches the agent."""
    try:
        yield
    except ReflexionError as error:
        raise ToolError(str(error)) from error
