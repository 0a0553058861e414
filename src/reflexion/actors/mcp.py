"""The tools of an MCP server."""

from __future__ import annotations

import re
import shlex
import tempfile
import zlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TextIO

from reflexion.actors.tools import Tool
from reflexion.core.errors import AttemptFailed, InputError, ReflexionError, describe, did_you_mean, missing_extra
from reflexion.core.text import as_text, shorten
from reflexion.models.protocol import ToolSpec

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
        from mcp import Client

        # An error from the caller's block must not pass through the client, which would wrap it in a group.
        callers: Exception | None = None
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with Client(self._transport(log), read_timeout_seconds=self.timeout) as client:
                    tools = await _tools_of(client)
                    try:
                        yield self._chosen(tools)
                    except Exception as error:
                        callers = error
            except Exception as error:
                while isinstance(error, ExceptionGroup):
                    error = error.exceptions[0]
                log.seek(0)
                last_words = shorten(log.read().strip().rpartition("\n")[2], 200)
                why = describe(error) + (f"; it said: {last_words}" if last_words else "")
                callers = callers or ReflexionError(f"the MCP server failed ({why}); check its command or address")
        if callers:
            raise callers

    def _transport(self, log: TextIO) -> Any:
        from mcp import StdioServerParameters, stdio_client

        is_command = isinstance(self.server, str) and not re.match("https?://", self.server)
        if not is_command and not isinstance(self.server, list | tuple):
            return self.server
        if is_command:
            program, *arguments = shlex.split(self.server)
        else:
            program, *arguments = map(str, self.server)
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
    """MCP allows dots, a digit first and 128 characters in a name, and not every provider does."""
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
