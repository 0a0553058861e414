"""Detecting that a reply which is still being written has already given its answer."""

import re

from reflexion.parsing.replies.auto import ASIDES
from reflexion.parsing.replies.code import PYTHON
from reflexion.parsing.replies.data import is_json, is_schema

_BLOCK = re.compile(r"(?P<lead>[^\n`#<]{1,200}:\s*)?```(?P<language>\w+)\n(?P<body>.*)\n```[^\S\n]*+\n\s*+", re.DOTALL)
_GOES_ON = (*PYTHON, *ASIDES, "md", "markdown")  # a Python solution may take several blocks
_DATA = ("json", "jsonc", "csv", "tsv", "yaml", "yml", "toml", "xml")  # after a lead-in, it may be an example


def has_answered(reply: str) -> bool:
    """Whether `reply` so far is whole JSON, or a whole block of code. What follows would only explain it."""
    block = _block(reply)
    if not block:
        return has_json(reply)
    language = block["language"].lower()
    return language not in _GOES_ON and not (block["lead"] and language in _DATA) and not is_schema(block["body"])


def has_json(reply: str) -> bool:
    """Whether `reply` so far is a JSON object and the end of its line, or a block of JSON."""
    block = _block(reply)
    if block:
        return block["language"].lower() == "json" and not is_schema(block["body"])
    text = reply.strip()
    return reply.endswith("\n") and text.startswith("{") and is_json(text) and not is_schema(text)


def _block(reply: str) -> re.Match[str] | None:
    """Match a reply that is one finished fenced block, with an optional lead-in.

    A last fence that follows a colon, a blank line or another fence does not count. It may belong to a nested block.
    """
    if not reply.rstrip().endswith("```"):
        return None
    block = _BLOCK.fullmatch(reply.lstrip())
    if not block or "\n```" in block["body"] or block["body"].endswith((":", "\n")):
        return None
    return block
