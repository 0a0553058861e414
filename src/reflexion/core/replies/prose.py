"""Thinking, reasoning, final answers and sentences."""

import re
from itertools import pairwise

_TAG = r"think(?:ing)?"
# A tag in quotes or backticks is being talked about, not used.
_CLOSES = re.compile(rf"</{_TAG}>(?![\"'`](?:[\s),.:;\]]|$))", re.IGNORECASE)
_OPENS = re.compile(rf"(?<![\"'`])<{_TAG}>", re.IGNORECASE)
_LABEL = re.compile(r"^[ \t>*_#]{0,8}(?:final )?answer[*_]{0,2} ?:(?:\*\*|__)?", re.IGNORECASE | re.MULTILINE)
_PHRASE = re.compile(r"####|\banswer[*_]{0,2}(?: is\b:?| ?:)", re.IGNORECASE)
_BOXED = re.compile(r"\\boxed\{(?:\\text\{)?([^{}]{1,200})\}")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)[.!?][\"')`]?(?=\s+[A-Z`\"'(])|[。！？]|\n")  # noqa: RUF001
_LIST_MARK = re.compile(r"^[ \t]{0,8}(?:[-*•]|\d{1,2}[.)]) +", re.MULTILINE)


def without_thinking(reply: str) -> str:
    """The reply after its thinking, whose opening tag may be missing. Thinking that never closes leaves nothing."""
    answer = _CLOSES.split(reply)[-1]
    return "" if _OPENS.search(answer) else answer.lstrip("\n").rstrip()


def split_reasoning(reply: str) -> tuple[str, str]:
    """The text before and after the last `Answer:` that starts a line. Without one, all is answer."""
    labels = list(_LABEL.finditer(reply))
    if not labels:
        return "", reply
    return reply[: labels[-1].start()].strip(), reply[labels[-1].end() :].strip()


def final_answer(reply: str) -> str:
    """A short answer: what follows the last `####`, `Answer:` or `the answer is`, or is boxed; else the whole reply."""
    if boxed := _BOXED.findall(reply):
        return str(boxed[-1]).strip()
    *before, last = _PHRASE.split(reply)
    lines = [line for line in (line.strip(" \t*") for line in last.splitlines()) if line and not line.startswith("```")]
    return lines[0] if before and lines else reply.strip()


def sentences(text: str) -> list[str]:
    """The sentences of `text`, with each item of a list as one."""
    text = _LIST_MARK.sub("", text)
    ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    return [part for start, end in pairwise(ends) if (part := text[start:end].strip())]
