"""Finding the SQL query in a model's reply."""

import re

from reflexion.parsing.replies.code import fences

_START = re.compile(
    r"(?im)^[ \t(]*(?:select\b(?!.*: *$)|with\s+(?:recursive\s+)?\S+(?:\s*\([^()]*\))?\s+as\b)|(?<=: )select\b"
)
_STATEMENT = re.compile(
    r"(?i)\s*(?:--|/\*|(?:insert|update|delete|drop|create|alter|attach|pragma|set|begin|commit)\b)"
)
_INLINE = re.compile(r"(?i)`((?:select|with)\s[^`]+)`")
_CORRECTED = re.compile(r"(?i)\b(?:correct(?:ed)?|fixed|updated|revised|instead)\b[^\n]{0,80}(?<!\s)\s*+```")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_PROSE = re.compile(r"(?<=;)\s+(?=[A-Z][a-z])|\n *\n(?=[A-Z][a-z])|\n(?=(?:This|It|The|Here|Note|Explanation)\b)")


def query_in(reply: str) -> str:
    """Return the query in `reply`, without fences, prose or a final semicolon.

    Of several blocks the first counts, or the last if the reply says that it corrects itself.
    """
    blocks = [block.body for block in fences(reply) if _START.search(block.body) or _STATEMENT.match(block.body)]
    if blocks:
        query = blocks[-1 if _CORRECTED.search(reply) else 0]
    else:
        query = reply.strip().strip("`")
    if not _STATEMENT.match(query):
        start = _START.search(query)
        if start:
            query = query[start.start() :]
            end = _PROSE.search(_QUOTED.sub(lambda found: "_" * len(found[0]), query))
            if end and not blocks:
                query = query[: end.start()]
        elif inline := _INLINE.search(reply):
            query = inline[1]
    return query.strip().rstrip("; \n")
