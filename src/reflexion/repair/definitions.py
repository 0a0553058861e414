"""Finding the functions in a source file, in any of the usual languages."""

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from reflexion.parsing.replies.code import parse_python

_HEADER = re.compile(
    r"[ \t]*(?:[\w()]+ ){0,4}?(?:function\*?|func(?: \([^)]*\))?|fn|def|sub|fun) +(?:self\.)?(\w+)"
    r"|[ \t]*(?:export )?(?:const|let|var) (\w+) = (?:async )?(?:function\b|\([^)]*\).{0,60}=>|\w+ =>)"
    r"|[ \t]*(?:[\w<>\[\]:,]+[ *&]+){0,6}(?!(?:if|for|while|switch|catch|with)\b)"
    r"(\w+) ?\([^;'\"]*\)[\w: <>\[\],]*\{\s*$"
)
_STRING = re.compile(r"(?s)\"{3}.*?\"{3}|'{3}.*?'{3}|`[^`]*`")


@dataclass(frozen=True)
class Definition:
    """A named function or constant in the lines from `start` up to `end`, counted from 0.

    `owner` is a method's class.
    """

    name: str
    start: int
    end: int
    owner: str = ""

    def text_in(self, source: str) -> str:
        return indented("\n".join(source.split("\n")[self.start : self.end]), "")


def indented(code: str, margin: str) -> str:
    """Return `code` indented by `margin` in place of its own indent. Lines inside a multi-line string are unchanged."""
    hidden = _STRING.sub(lambda found: found[0].replace("\n", "\0"), code)
    return textwrap.indent(textwrap.dedent(hidden), margin).replace("\0", "\n")


def constants(source: str) -> dict[str, Definition]:
    """The names that a Python module's top level assigns exactly once."""
    found = []
    for node in getattr(parse_python(source), "body", ()):
        if isinstance(node, ast.Assign):
            target = node.targets[0]
        elif isinstance(node, ast.AnnAssign):
            target = node.target
        else:
            continue
        if isinstance(target, ast.Name):
            found.append(Definition(target.id, node.lineno - 1, node.end_lineno or node.lineno))
    times = Counter(one.name for one in found)
    return {one.name: one for one in found if times[one.name] == 1}


def definitions(source: str) -> list[Definition]:
    """The functions and methods, without their decorators, and without those inside another."""
    tree = parse_python(source)
    if tree:
        return list(_in_python(tree.body))
    return list(_by_indentation(source.split("\n")))


def _in_python(body: list[ast.stmt], owner: str = "") -> Iterator[Definition]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield Definition(node.name, node.lineno - 1, node.end_lineno or node.lineno, owner)
        elif isinstance(node, ast.ClassDef):
            yield from _in_python(node.body, node.name)


def _by_indentation(lines: list[str]) -> Iterator[Definition]:
    end = 0
    for start, line in enumerate(lines):
        if start >= end and len(line) < 400:
            header = _HEADER.match(line)
            if header:
                end = _end(lines, start)
                yield Definition(header[1] or header[2] or header[3], start, end)


def _end(lines: list[str], start: int) -> int:
    """Return the index of the line after the function that begins at `start`, judging by indentation."""

    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    end = start + 1
    for number in range(start + 1, len(lines)):
        line = lines[number]
        if not line.strip():
            continue
        goes_on = re.match(r"\s*(?:\{|\).*[{:])\s*$", line)  # a brace of its own, or the end of a long signature
        if depth(line) <= depth(lines[start]) and not goes_on:
            closes = depth(line) == depth(lines[start]) and re.match(r"\s*(?:[})]|end\b)", line)
            return number + 1 if closes else end
        end = number + 1
    return end
