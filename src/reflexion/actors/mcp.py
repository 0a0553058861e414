"""The tools of an MCP server."""

from __future__ import annotations

import re
import tempfile
import zlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TextIO, cast

from reflexion.actors.tools import Tool
from reflexion.core.errors import AttemptFailed, InputError, ReflexionError, describe, did_you_mean, missing_extra
from reflexion.core.text import as_text, shorten
from reflexion.models.protocol import ToolSpec
from reflexion.parsing import commands

if TYPE_CHECKING:
    from mcp import Client


@dataclass(frozen=True)
class MCP:
    """A server whose tools `ReAct` may use: a command that starts it, its URL, or whatever else `mcp.Client` takes.

    Each attempt has a connection of its own. `only` names the tools to offer. A command gets `env` on top of a few safe
    variables. `timeout` is in seconds for each call.
    """

    server: Any = field(repr=False)
    _: KW_ONLY
    only: Sequence[str] | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)
    timeout: float = 120

    def __post_init__(self) -> None:
        if not find_spec("mcp"):
            raise missing_extra("an MCP server", "mcp")
        if not self.server:
            raise InputError("the MCP server is empty; give the command that starts it, or its URL")
        if isinstance(self.only, str):
            object.__setattr__(self, "only", (self.only,))

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[list[Tool]]:
        """Connect to the server, and yield its tools."""
        from mcp import Client

        # An error from the caller's block must not pass through the client, which would wrap it in a group.
        failure: Exception | None = None
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
            try:
                async with Client(self._transport(cast(TextIO, log)), read_timeout_seconds=self.timeout) as client:
                    tools = await _tools_of(client)
                    try:
                        yield self._chosen(tools)
                    except Exception as error:
                        failure = error
            except Exception as error:
                while isinstance(error, ExceptionGroup):
                    error = error.exceptions[0]
                log.seek(0)
                last_line = shorten(log.read().strip().rpartition("\n")[2], 200)
                why = describe(error)
                if last_line:
                    why += f"; it said: {last_line}"
                failure = failure or ReflexionError(f"the MCP server failed ({why}); check its command or address")
        if failure:
            raise failure

    def _transport(self, log: TextIO) -> Any:
        """Return what `mcp.Client` should connect to. A command's standard error goes to `log`."""
        from mcp import StdioServerParameters, stdio_client

        if isinstance(self.server, str) and not re.match("https?://", self.server):
            program, *arguments = commands.split(self.server)
        elif isinstance(self.server, list | tuple):
            program, *arguments = map(str, self.server)
        else:
            return self.server
        return stdio_client(StdioServerParameters(command=program, args=arguments, env=dict(self.env or {})), log)

    def _chosen(self, tools: dict[str, Tool]) -> list[Tool]:
        for name in self.only or ():
            if name not in tools:
                hint = did_you_mean(name, tools) or f"; it has {', '.join(tools)}"
                raise InputError(f'the MCP server has no tool "{name}"{hint}')
        return [tools[name] for name in (tools if self.only is None else self.only)]


async def _tools_of(client: Client) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    cursor = None
    seen = set[str]()
    while True:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            spec = ToolSpec(_for_providers(tool.name), tool.description or "", tool.input_schema)
            tools[tool.name] = Tool(spec, partial(_call, client, tool.name))
        cursor = page.next_cursor
        if not cursor or cursor in seen:
            return tools
        seen.add(cursor)


def _for_providers(name: str) -> str:
    """Return a tool name that every provider accepts. MCP also allows dots, a digit first and 128 characters."""
    plain = re.sub(r"[^\w-]|^(?=[\d-])", "_", name, flags=re.ASCII)
    if len(plain) <= 64:
        return plain
    return f"{plain[:55]}_{zlib.crc32(name.encode()):08x}"


async def _call(client: Client, name: str, arguments: dict[str, Any]) -> str:
    from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

    try:
        result = await client.call_tool(name, arguments)
    except (ConnectionClosedError, SessionNotFoundError) as error:
        raise ReflexionError(f"the MCP server closed the connection during {name}; check that it runs") from error
    except (MCPError, RuntimeError, ValueError) as error:  # the last two: a result that breaks its own schema
        raise AttemptFailed(str(error)) from error
    text = "\n".join(map(_text_of, result.content)) or as_text(result.structured_content)
    if result.is_error:
        raise AttemptFailed(text)
    return text


def _text_of(block: Any) -> str:
    inner = getattr(block, "resource", block)
    return str(getattr(inner, "text", getattr(inner, "uri", f"({block.type})")))
