"""Finding the answer in a reply when its kind is not known."""

import re

from reflexion.parsing.replies.code import defines_something, fences, may_define_something, parse_python, python_code
from reflexion.parsing.replies.data import is_json, json_text

_WRAPPER = re.compile(r"<(answer|response|output|result|solution|code|json)>([^<].*)</\1>", re.DOTALL | re.IGNORECASE)
# The languages of blocks that usually go with an answer, such as how to run it and what it prints.
ASIDES = ("bash", "sh", "shell", "console", "text", "output", "plaintext")


def presented(reply: str) -> str:
    """Return the code or data that `reply` presents, in any language.

    Prose, or a document with a title, stays whole.
    """
    wrapped = _WRAPPER.fullmatch(reply)
    if wrapped and "</" not in wrapped[2]:
        reply = wrapped[2].strip()
    if defines_something(reply) or is_json(reply) or reply.startswith("# "):
        return reply
    blocks = sorted(fences(reply), key=lambda block: block.language in ASIDES)
    if blocks and "\n```" in blocks[0].body and not parse_python(blocks[0].body):  # a document with code in it
        return blocks[0].body
    if may_define_something(reply):
        code = python_code(reply)
        if defines_something(code):
            return code
    if blocks:
        return blocks[0].body
    data = json_text(reply)
    if not data:
        return reply
    before = reply.partition(data)[0].rstrip(" ")
    is_set_apart = not before or before.endswith(("\n", ":"))
    if is_set_apart and is_json(data) and '"' in data:
        return data
    return reply
