"""The text protocol of tool use: a thought, and then one action or an answer."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from reflexion.core.text import plain
from reflexion.parsing.replies.code import affordable, parse_python
from reflexion.parsing.replies.data import end_of_json, is_json


def _label(words: str) -> str:
    return rf"(?:^[>*_#` -]{{0,8}}|(?<=[.!?] )[*_]{{0,2}})(?:{words})(?: \d{{1,3}})?[*_]{{0,2}} ?:(?:\*\*|__)?"


_FLAGS = re.IGNORECASE | re.MULTILINE
_MOVE = re.compile(rf"(?P<answer>{_label('(?:final )?answer')})|{_label('action')}|<tool_call>", _FLAGS)
_THOUGHT = re.compile(_label("thought"), _FLAGS)
_INVENTED = re.compile(_label("observation"), _FLAGS)
_INPUT = re.compile(rf"[`*]{{0,3}}\s{{0,20}}{_label('action input|arguments|input')}\s*(?:```\w*\s*)?", _FLAGS)
_NAME = re.compile(r"\s*+(?:```\w*\n|[`*]{1,2})?\s*+(?:(?=\{)|([\w.-]*\w) ?)")
_CALL = re.compile(r"\s*+(?:```\w*\n|[`*]{1,2})?\s*+(?:[\w.-]+[(\[]|[\w.-]* ?\{|[\w.-]+\s+action input:)", _FLAGS)
_TEXT_OR_KEY = re.compile(r""""(?:\\.|[^"\\])*+"?|'(?:\\.|[^'\\])*+'?|([(,]\s*\w+) ?:""")
_TRIES = 50  # guesses at where a call ends; a bound keeps parsing linear

Parameters = Mapping[str, Sequence[str]]  # the names of each tool's parameters, in order


@dataclass(frozen=True)
class Move:
    """`said` is the reply up to the end of its first move. `arguments` are JSON, unless they could not be read."""

    said: str
    thought: str = ""
    tool: str | None = None
    arguments: str = "{}"
    answer: str | None = None


def first_move(reply: str, tools: Parameters) -> Move:
    """The first action or answer in `reply`. What follows an action is the model's guess, and is dropped."""
    if not (label := _MOVE.search(reply)):
        bare = _action(reply, 0, tools)  # small models leave the label out
        return bare if bare and bare.tool in tools and _CALL.match(reply) else Move(reply)
    thought = _THOUGHT.sub("", _INVENTED.split(reply[: label.start()])[0]).strip()
    if label["answer"]:
        return Move(reply, thought, answer=reply[label.end() :].strip() or None)
    move = _action(reply, label.end(), tools)
    if not move or str(move.tool).lower() in {"none", "n"} - tools.keys():  # "Action: N/A", and then the answer
        rest = first_move(reply[label.end() :], tools) if len(_MOVE.findall(reply)) == 2 else Move("")
        return Move(reply, thought, answer=rest.answer)
    if move.tool not in tools and str(move.tool).lower() in ("finish", "final_answer", "answer"):
        given = json.loads(move.arguments) if is_json(move.arguments) else None
        values = list(given.values()) if isinstance(given, dict) else [] if given is None else [given]
        return Move(move.said, thought, answer=str(values[0]) if values else None)
    return Move(move.said, thought, move.tool, move.arguments)


def is_past_first_action(reply: str) -> bool:
    """Whether more of this reply would only be thrown away."""
    label = _MOVE.search(reply)
    return bool(label and not label["answer"] and _INVENTED.search(reply, label.end()))


def _action(reply: str, start: int, tools: Parameters) -> Move | None:
    if invented := _INVENTED.search(reply, start):
        reply = reply[: invented.start()]
    if not (named := _NAME.match(reply, start)):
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
            if (arguments := _call_arguments(parentheses, names)) is not None:
                return Move(reply[: position + len(parentheses)], tool=tool, arguments=_json(arguments))
    line = reply[position:].partition("\n")[0]
    text = line.strip(" `*:")
    if not labelled and (enclosed := re.match(r"\[(.*)\]|\((.*)\)", text)):
        text = enclosed[1] or enclosed[2] or ""
    text = text[1:-1] if re.fullmatch(r"\"[^\"]*\"|'[^']*'", text) else text
    readable = names and not re.match(r"\(|\w+ ?=[^=]|\{", text)
    given = _json({names[0]: text}) if text and readable else text if names and text else "{}"
    return Move(reply[: position + len(line)], tool=tool, arguments=given)


def _json_action(reply: str, start: int) -> Move | None:
    end = end_of_json(reply, start)
    call = json.loads(reply[start:end]) if is_json(reply[start:end]) else {}
    tool = call.get("name") or call.get("tool") or call.get("action")
    arguments: Any = next((call[key] for key in ("arguments", "parameters", "args", "action_input") if key in call), {})
    text = arguments if isinstance(arguments, str) else _json(arguments)
    return Move(reply[:end], tool=tool, arguments=text) if isinstance(tool, str) else None


def _call_arguments(parentheses: str, names: Sequence[str]) -> dict[str, Any] | None:
    """The arguments in `("a", limit=2)`, `(query: "a")` or `({"query": "a"})`. Only literals are read; nothing runs."""
    tree = parse_python(f"f{parentheses}") or parse_python(
        "f" + _TEXT_OR_KEY.sub(lambda found: f"{found[1]}=" if found[1] else found[0], parentheses)
    )
    call = getattr(tree.body[0], "value", None) if tree and len(tree.body) == 1 else None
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
    """A bare word is one of JSON's constants, or text without its quotes."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant({"true": True, "false": False, "null": None}.get(node.id, node.id))


def _json(value: Any) -> str:
    return json.dumps(plain(value), ensure_ascii=False)
