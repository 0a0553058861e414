"""An actor that thinks, calls tools and reads their results until it has an answer."""

from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from reflexion.actors.dialogue import Dialogue, ToolUser
from reflexion.actors.mcp import MCP
from reflexion.actors.tools import Tool, from_function
from reflexion.core.errors import InputError
from reflexion.core.templates import read_prompt
from reflexion.core.values import Brief


@dataclass(frozen=True)
class ReAct(ToolUser):
    """Lets `model` use `tools`, which are typed functions or `MCP` servers (Yao et al. 2023).

    Each thought, action and observation is a step. A tool's error is an observation, unless it is a `Halt` or a
    `ReflexionError`. The attempt fails if it runs out of `turns`. `protocol="auto"` uses native calls where the model
    has them.
    """

    tools: Sequence[Callable[..., Any] | MCP]
    _functions: Sequence[Tool] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if isinstance(self.tools, list | tuple):
            tools = tuple(self.tools)
        else:
            tools = (self.tools,)
        if not tools:
            raise InputError("ReAct needs at least one tool; without tools, use Prompt")
        functions = [from_function(tool) for tool in tools if not isinstance(tool, MCP)]
        vars(self).update(tools=tools, _functions=functions)
        super().__post_init__()

    async def __call__(self, brief: Brief) -> str:
        async with AsyncExitStack() as connections:
            tools = list(self._functions)
            for server in (tool for tool in self.tools if isinstance(tool, MCP)):
                tools += await connections.enter_async_context(server.connect())
            dialogue = Dialogue(
                brief.draft(self.template), self._settings(brief), tools, read_prompt(__file__, "react.txt")
            )
            return str(await self._converse(dialogue))
