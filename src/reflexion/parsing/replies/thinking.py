"""Removing a reasoning model's thinking from the start of its reply. A thinking tag anywhere else is left as data."""

import re
from itertools import islice

_OPENING = re.compile(r"\s*<think(?:ing)?>")
_ANY_OPENING = re.compile(r"<think(?:ing)?>")
_CLOSING = re.compile(r"</think(?:ing)?>")
# These may also be the whole of an XML answer, so they are thinking only if something follows them.
_REASONING = re.compile(r"\s*<(thought|reasoning)>.*?</\1>(?=\s*\S)", re.DOTALL)
_MOST_TRIED = 50


def without_thinking(reply: str) -> str:
    """Return `reply` without its thinking. If the thinking is never closed, the result is empty."""
    reply = reply.replace("\r\n", "\n")
    opening = _OPENING.match(reply)
    if opening:
        closings = _closings(reply, opening.end())
        used = [closing for closing in closings if not _is_mentioned(closing)] or closings
        reply = reply[used[0].end() :] if used else ""
    else:
        end = _REASONING.match(reply) or _end_of_unopened(reply)
        if end:
            reply = reply[end.end() :]
    return reply.lstrip("\n").rstrip()


def _closings(reply: str, start: int) -> list[re.Match[str]]:
    return list(islice(_CLOSING.finditer(reply, start), _MOST_TRIED))


def _end_of_unopened(reply: str) -> re.Match[str] | None:
    """Find the tag that closes thinking which has no opening tag, or return None.

    Some chat templates put the opening tag into the prompt. The reply is then prose, the closing tag, and an answer.
    """
    if reply.lstrip().startswith(("{", "[", "<", "```", '"', "#")):
        return None
    for closing in _closings(reply, 0):
        before = reply[: closing.start()]
        after = reply[closing.end() :]
        line = before.rpartition("\n")[2]
        is_quoted = before.count("```") % 2 or before.count('"""') % 2 or line.count('"') % 2 or line.count("`") % 2
        if _ANY_OPENING.search(before):
            return None
        if is_quoted or _is_mentioned(closing) or not after.strip():
            continue
        if not line.strip() or (re.search(r"[\w.!?\u3002]\Z", line) and not re.search(r"[=(]\s*'", line)):
            return closing
    return None


def _is_mentioned(closing: re.Match[str]) -> bool:
    """Whether the tag stands in quotation marks, or within a sentence."""
    before = closing.string[max(closing.start() - 2, 0) : closing.start()]
    after = closing.string[closing.end() : closing.end() + 2]
    is_in_quotes = before[-1:] in ('"', "'", "`") and before[-1:] == after[:1]
    return is_in_quotes or bool(re.match(r"[.,;:)]|</", after) or (re.fullmatch(r"\w ", before) and after[:1] == " "))
