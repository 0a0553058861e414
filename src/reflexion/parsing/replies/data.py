"""Finding the JSON in a reply."""

import re

from reflexion.core.limits import parse_json
from reflexion.parsing.replies.code import fences

_START = re.compile(r"[{\[]")
_TRIES = 32  # a bound keeps parsing linear


def json_text(reply: str) -> str:
    """Return the JSON in `reply`, as written. Broken JSON comes back broken, never as one of its valid inner parts."""
    if is_json(reply):
        return reply.strip()
    blocks = [block for block in fences(reply) if block.language in ("", "json", "jsonc")]
    for block in sorted(blocks, key=lambda block: is_schema(block.body)):
        if block.language or _START.match(block.body) or is_json(block.body):
            return _among_prose(block.body)
    return _among_prose(reply)


def _among_prose(text: str) -> str:
    """Return the last JSON object in `text`, or else its longest bracketed part.

    The first bracket will not do, because prose has brackets too, as in "see [1]".
    """
    found: list[str] = []
    position = 0
    while len(found) < _TRIES and (start := _START.search(text, position)):
        position = end_of_json(text, start.start())
        found.append(text[start.start() : position])
    objects = [part for part in found if re.match(r'(?:\[\s*)?\{\s*"', part) and not is_schema(part)]
    if objects:
        return objects[-1].strip()
    return max(found, key=lambda part: (is_json(part) or '"' in part, len(part)), default=text).strip()


def is_schema(text: str) -> bool:
    """Return whether `text` looks like a JSON Schema. Models often repeat the schema before they answer."""
    return bool(re.search(r'"properties"\s*:', text) and re.search(r'"type"\s*:\s*"object"|"\$schema"', text))


def end_of_json(text: str, start: int) -> int:
    """Return the position after the bracket that closes the one at `start`, or the end of `text` if none does."""
    depth = 0
    quoted = False
    for token in re.compile(r'\\.|["{}\[\]]').finditer(text, start):
        if token[0] == '"':
            quoted = not quoted
        elif not quoted:
            depth += (token[0] in "{[") - (token[0] in "}]")
            if depth == 0:
                return token.end()
    return len(text)


def is_json(text: str) -> bool:
    try:
        parse_json(text)
    except ValueError:
        return False
    return True
