"""Parsing the text protocol of tool use: a thought, and then one action or an answer."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from reflexion.core.text import plain
from reflexion.parsing.replies.code import affordable, parse_python
from reflexion.parsing.replies.data import end_of_json, is_json


def _label(words: str) -> str:
    """Return a pattern for one of `words` as a label, such as "Action 2:" or "**Answer:**"."""
    return rf"(?:^[>*_#` -]{{0,8}}|(?<=[.!?] )[*_]{{0,2}})(?:{words})(?: \d{{1,3}})?[*_]{{0,2}} ?:(?:\*\*|__)?"


_FLAGS = re.IGNORECASE | re.MULTILINE
_MOVE = re.compile(rf"(?P<answer>{_label('(?:final )?answer')})|{_label('action')}|<tool_call>", _FLAGS)
_THOUGHT = re.compile(_label("thought"), _FLAGS)
_INVENTED = re.compile(_label("observation"), _FLAGS)
_INPUT = re.compile(rf"[`*]{{0,3}}\s{{0,20}}{_label('action input|arguments|input')}\s*(?:```\w*\s*)?", _FLAGS)
_NAME = re.compile(r"\s*+(?:```\w*\n|[`*]{1,2})?\s*+(?:(?=\{)|([\w.-]*\w) ?)")
_CALL = re.compile(r"\s*+(?:```\w*\n|[`*]{1,2})?\s*+(?:[\w.-]+[(\[]|[\w.-]* ?\{|[\w.-]+\s+action input:)", _FLAGS)
_TEXT_OR_KEY = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|([(,]\s*\w+) ?:""")
_LIST_OF_CALLS = re.compile(r"\s*+(?:<\|tool_call\|>|\[TOOL_CALLS\])?\s*+\[\s*+(?=\{)")
_TRIES = 50  # guesses at where a call ends; a bound keeps parsing linear

Parameters = Mapping[str, Sequence[str]]  # the names of each tool's parameters, in order


@dataclass(frozen=True)
class Move:
    """A tool call or an answer, as read from a reply.

    `said` is the reply up to the end of this move. `arguments` is JSON, or the raw text if that could not be read.
    """

    said: str
    thought: str = ""
    tool: str | None = None
    arguments: str = "{}"
    answer: str | None = None


def first_move(reply: str, tools: Parameters) -> Move:
    """Return the first action or answer in `reply`. Text after an action is the model's guess, and is dropped."""
    label = _MOVE.search(reply)
    if not label:
        listed = _LIST_OF_CALLS.match(reply)
        if listed:  # Granite's and Mistral's form, where the server does not parse it
            first = _json_action(reply, listed.end())
            if first and first.tool in tools:
                return replace(first, said=reply)
        bare = _action(reply, 0, tools)  # small models leave the label out
        if bare and bare.tool in tools and _CALL.match(reply):
            return bare
        return Move(reply)
    thought = _THOUGHT.sub("", _INVENTED.split(reply[: label.start()])[0]).strip()
    if label["answer"]:
        return Move(reply, thought, answer=reply[label.end() :].strip() or None)
    move = _action(reply, label.end(), tools)
    if not move or str(move.tool).lower() in {"none", "n"} - tools.keys():  # "Action: N/A", and then the answer
        if len(_MOVE.findall(reply)) != 2:
            return Move(reply, thought)
        rest = first_move(reply[label.end() :], tools)
        return Move(reply, thought, answer=rest.answer)
    if move.tool not in tools and str(move.tool).lower() in ("finish", "final_answer", "answer"):
        return Move(move.said, thought, answer=_answer_in(move.arguments))
    return Move(move.said, thought, move.tool, move.arguments)


def _answer_in(arguments: str) -> str | None:
    """Return the answer in the arguments of a call such as `finish(...)`, which is their first value."""
    if not is_json(arguments):
        return None
    given = json.loads(arguments)
    if given is None or given == {}:
        return None
    if isinstance(given, dict):
        return str(next(iter(given.values())))
    return str(given)


def is_past_first_action(reply: str) -> bool:
    """Return whether `reply` has gone on to invent its action's observation, so that the rest would be dropped."""
    label = _MOVE.search(reply)
    return bool(label and not label["answer"] and _INVENTED.search(reply, label.end()))


def _action(reply: str, start: int, tools: Parameters) -> Move | None:
    """Parse the tool call at `start`, such as `search("a")`, `search[a]`, or a name followed by "Action Input:"."""
    invented = _INVENTED.search(reply, start)
    if invented:
        reply = reply[: invented.start()]
    named = _NAME.match(reply, start)
    if not named:
        return None
    if not named[1]:
        return _json_action(reply, named.end())
    tool = next((name for name in (named[1], *tools) if name in tools and name.lower() == named[1].lower()), named[1])
    names = tools.get(tool, ["input"])
    labelled = _INPUT.match(reply, named.end())
    position = labelled.end() if labelled else named.end()
    if reply.startswith("{", position):
        end = end_of_json(reply, position)
        return Move(reply[:end], tool=tool, arguments=reply[position:end])
    if not labelled and reply.startswith("(", position):
        closings = islice(re.compile(r"\)").finditer(reply, position), _TRIES)
        for parentheses in affordable(reply[position : closing.end()] for closing in closings):
            arguments = _call_arguments(parentheses, names)
            if arguments is not None:
                return Move(reply[: position + len(parentheses)], tool=tool, arguments=_json(arguments))
    line = reply[position:].partition("\n")[0]
    text = line.strip(" `*:")
    if not labelled:
        enclosed = re.match(r"\[(.*)\]|\((.*)\)", text)
        if enclosed:
            text = enclosed[1] or enclosed[2] or ""
    if re.fullmatch(r"\"[^\"]*\"|'[^']*'", text):
        text = text[1:-1]
    readable = names and not re.match(r"\(|\w+ ?=[^=]|\{", text)
    if text and readable:
        given = _json({names[0]: text})
    elif names and text:
        given = text
    else:
        given = "{}"
    return Move(reply[: position + len(line)], tool=tool, arguments=given)


def _json_action(reply: str, start: int) -> Move | None:
    """Parse a tool call that is one JSON object, such as `{"name": "search", "arguments": {}}`."""
    end = end_of_json(reply, start)
    if not is_json(reply[start:end]):
        return None
    call = json.loads(reply[start:end])
    tool = call.get("name") or call.get("tool") or call.get("action")
    if not isinstance(tool, str):
        return None
    arguments: Any = next((call[key] for key in ("arguments", "parameters", "args", "action_input") if key in call), {})
    if not isinstance(arguments, str):
        arguments = _json(arguments)
    return Move(reply[:end], tool=tool, arguments=arguments)


def _call_arguments(parentheses: str, names: Sequence[str]) -> dict[str, Any] | None:
    """Parse the arguments in `("a", limit=2)`, `(query: "a")` or `({"query": "a"})`, or return None.

    Only literals are read, and nothing is run.
    """
    tree = parse_python(f"f{parentheses}") or parse_python(
        "f" + _TEXT_OR_KEY.sub(lambda found: f"{found[1]}=" if found[1] else found[0], parentheses)
    )
    if not tree or len(tree.body) != 1:
        return None
    call = getattr(tree.body[0], "value", None)
    if not isinstance(call, ast.Call):
        return None
    try:
        values = [_literal(node) for node in call.args]
        named = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
        _json([values, named])  # a hexadecimal number may be too long to write out
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None
    if len(values) == 1 and isinstance(values[0], dict) and (values[0].keys() & set(names) or not values[0]):
        return values[0] | named
    places = [*names, *(f"argument {number + 1}" for number in range(len(names), len(values)))]
    return dict(zip(places, values, strict=False)) | named


def _literal(node: ast.expr) -> Any:
    return ast.literal_eval(_BareWords().visit(node))


class _BareWords(ast.NodeTransformer):
    """Turns `true`, `false` and `null` into constants, and any other bare word into a string."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant({"true": True, "false": False, "null": None}.get(node.id, node.id))


def _json(value: Any) -> str:
    return json.dumps(plain(value), ensure_ascii=False)
