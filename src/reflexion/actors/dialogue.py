"""The conversation between a model and its tools, through native tool calls or the text protocol."""

import json
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal

from reflexion.actors.base import ModelActor
from reflexion.actors.tools import Tool
from reflexion.core.ambient import record
from reflexion.core.errors import AttemptFailed, InputError, did_you_mean, require_count
from reflexion.core.templates import Draft, read_prompt
from reflexion.core.text import as_text, clip, encodable, plural
from reflexion.core.values import OBSERVATION, Step, action_step
from reflexion.models import Reply, Request, ToolCall
from reflexion.models.asking import ask
from reflexion.models.protocol import Turn, Unsupported, takes
from reflexion.parsing.replies.actions import Move, first_move, is_past_first_action
from reflexion.parsing.replies.data import is_json

_NO_MOVE = 'Your reply had no action and no answer, and used a turn. Write "Action:" and a call, or "Answer:".'
_NO_CHOICE = "Your reply made no choice, and used a turn. Name exactly one of: "
_CUT_OFF = "Your reply was cut off at the length limit, and used a turn. Write less."
_REPEATED = "You have seen this result before. Do something else, or answer."
_EMPTY = "Your reply was empty, and used a turn. Call a tool, or give the answer."


@dataclass(frozen=True)
class Dialogue:
    """The prompt, settings and tools of one attempt.

    `protocol` is the prompt that teaches the text protocol, and has the slot `{tools}`. `implied` finds a call in a
    reply that has no action, such as a worker's bare name. With `must_call`, a reply never counts as an answer.
    """

    draft: Draft
    settings: Request
    tools: Sequence[Tool]
    protocol: str
    implied: Callable[[str], ToolCall | None] = lambda reply: None
    must_call: bool = False


@dataclass(frozen=True)
class ToolUser(ModelActor):
    """The base class of the actors that let a model call tools.

    An attempt makes at most `turns` model calls. A tool's result is cut to `observation_limit` characters.
    """

    _: KW_ONLY
    turns: int = 10
    protocol: Literal["auto", "native", "text"] = "auto"
    observation_limit: int = OBSERVATION

    def __post_init__(self) -> None:
        require_count("turns", self.turns, least=1)
        require_count("observation_limit", self.observation_limit, least=100)
        if self.protocol not in ("auto", "native", "text"):
            raise InputError(f'protocol must be "auto", "native" or "text", not {self.protocol!r}')
        super().__post_init__()

    async def _converse(self, dialogue: Dialogue) -> Any:
        """Call the model and its tools in turn, until it answers or a final tool has run. Return that output."""
        native = self.protocol == "native" or (self.protocol == "auto" and takes(self.resolved, "tools"))
        tools = _by_name(dialogue.tools)
        settings = _with_tools(dialogue, native)
        seen: dict[str, str] = {}
        for _ in range(self.turns):
            try:
                reply = await ask(self.resolved, dialogue.draft, settings)
            except Unsupported as error:
                if error.feature != "tools" or self.protocol == "native" or settings.turns:
                    raise
                return await replace(self, model=self.resolved, protocol="text")._converse(dialogue)
            reply, calls, answer = _read(reply, dialogue, native)
            if answer:
                return answer
            results = []
            for call in calls:
                done, result = await self._run(call, tools)
                if done:
                    return result
                if reply.calls:
                    shown = result
                else:
                    shown = Draft(_observation_template(), {"observation": result}).render()
                if seen.get(str(call)) == result:
                    shown += f"\n{_REPEATED}"
                seen[str(call)] = result
                results.append(shown)
            if not calls:
                complaint = _complaint(reply, dialogue, native)
                results.append(complaint)
                record(Step("observation", f"Error: {complaint}"))
            settings = replace(settings, turns=(*settings.turns, Turn(reply, tuple(results))))
        raise AttemptFailed(f"There was no answer within {plural(self.turns, 'turn')}.")

    async def _run(self, call: ToolCall, tools: dict[str, Tool]) -> tuple[bool, Any]:
        """Run one tool call. Return `(True, output)` if it ends the attempt, and `(False, observation)` otherwise."""
        tool = tools.get(call.name)
        if is_json(call.arguments):
            arguments = json.loads(call.arguments)
        elif call.arguments.strip():
            arguments = None
        else:
            arguments = {}
        record(
            action_step(call.name, call.arguments if arguments is None else arguments, tool.kind if tool else "action")
        )
        try:
            if not tool:
                hint = did_you_mean(call.name, tools) or f"; use one of {', '.join(tools)}"
                raise AttemptFailed(f'there is no "{call.name}"{hint}')
            if not isinstance(arguments, dict):
                raise AttemptFailed(f"the arguments could not be read; write {_signature(tool)}")
            result = await tool.run(arguments)
        except AttemptFailed as error:
            result = f"Error: {error}"
        else:
            if tool.final:
                return True, result
        observation = clip(encodable(as_text(result)), self.observation_limit) or "(no result)"
        record(Step("observation", observation, call.name))
        return False, observation


def _read(reply: Reply, dialogue: Dialogue, native: bool) -> tuple[Reply, Sequence[ToolCall], str | None]:
    """Return the reply as later turns will see it, its tool calls, and its answer. Record its thought as a step."""
    move = first_move(reply.text, {tool.spec.name: tool.parameters for tool in dialogue.tools})
    # A server may accept tools and still let the model write its call as text.
    written = move.tool and (not native or any(tool.spec.name == move.tool for tool in dialogue.tools))
    if reply.cut_off and not (written and move.said != reply.text):
        return Reply(reply.text, reply.usage, cut_off=True), (), None
    if native and not written and move.thought and not reply.text.lstrip("*# ").lower().startswith("thought"):
        move = Move(reply.text)  # no label was asked for, so an "Answer:" in the middle is part of the text
    thought = reply.text if reply.calls else move.thought
    if thought:
        record(Step("thought", thought))
    if reply.calls:
        return reply, reply.calls, None
    if written:
        return Reply(move.said, reply.usage), [ToolCall(str(move.tool), move.arguments)], None
    implied = dialogue.implied(reply.text)
    if implied:
        return reply, [implied], None
    if dialogue.must_call:
        answer = None
    elif native:
        answer = move.answer or reply.text
    else:
        answer = move.answer or None
    if not answer and reply.text:
        record(Step("thought", reply.text))
    return reply, (), answer


def _complaint(reply: Reply, dialogue: Dialogue, native: bool) -> str:
    """Return what to tell the model after a reply that had neither a call nor an answer."""
    if reply.cut_off:
        return _CUT_OFF
    if dialogue.must_call:
        return _NO_CHOICE + ", ".join(tool.spec.name for tool in dialogue.tools)
    if native:
        return _EMPTY
    return _NO_MOVE


def _with_tools(dialogue: Dialogue, native: bool) -> Request:
    """Return the dialogue's settings with its tools added: natively, or described in the system message."""
    if native:
        return replace(dialogue.settings, tools=tuple(tool.spec for tool in dialogue.tools))
    listing = "\n".join(f"- {_signature(tool)}: {tool.spec.description}".rstrip(": ") for tool in dialogue.tools)
    system = f"{dialogue.settings.system}\n\n{dialogue.protocol.replace('{tools}', listing)}".strip()
    already_enough = dialogue.settings.enough or (lambda reply: False)
    return replace(
        dialogue.settings, system=system, enough=lambda reply: is_past_first_action(reply) or already_enough(reply)
    )


def _signature(tool: Tool) -> str:
    """Describe `tool` as in `search(query: string, limit: integer = 5)`. A complex type is given as its schema."""
    schema = tool.spec.parameters
    parts = []
    for name, rules in schema.get("properties", {}).items():
        rules = {key: rule for key, rule in rules.items() if key != "title"} if isinstance(rules, dict) else {}
        default = ""
        if name not in schema.get("required", ()):
            default = f" = {json.dumps(rules.pop('default', None))}"
        if rules.keys() == {"type"}:
            kind = rules["type"]
        elif rules:
            kind = as_text(rules)
        else:
            kind = "any"
        parts.append(f"{name}: {kind}{default}")
    definitions = ""
    if "$defs" in schema:
        definitions = f" where $defs is {as_text(schema['$defs'])}"
    return f"{tool.spec.name}({', '.join(parts)}){definitions}"


def _by_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    names = [tool.spec.name for tool in tools]
    twice = next((name for name in names if names.count(name) > 1), None)
    if twice:
        raise InputError(f'two tools are named "{twice}"; rename one, or leave it out')
    return dict(zip(names, tools, strict=True))


def _observation_template() -> str:
    return read_prompt(__file__, "observation.txt")
