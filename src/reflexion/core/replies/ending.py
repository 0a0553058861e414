"""Whether a reply that is still being written has given its answer."""

import re

from reflexion.core.replies.auto import ASIDES
from reflexion.core.replies.code import PYTHON
from reflexion.core.replies.data import is_json, is_schema

_BLOCK = re.compile(r"(?:[^\n`#<]{1,200}:\s*)?```(\w+)\n(.*)\n```\s*\n\s*", re.DOTALL)
_GOES_ON = (*PYTHON, *ASIDES, "md", "markdown")  # a Python solution may take several blocks


def has_answered(reply: str) -> bool:
    """Whether `reply` so far is a whole JSON object, or a whole block of code. What follows would only explain it."""
    text = reply.strip()
    if text.startswith("{") and text.endswith("}"):
        return is_json(text) and not is_schema(text)
    block = text.endswith("```") and _BLOCK.fullmatch(reply.lstrip())
    return bool(block and block[1].lower() not in _GOES_ON and not is_schema(block[2]))
