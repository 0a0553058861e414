"""Splitting prose into reasoning, a final answer and sentences."""

import re
from bisect import bisect
from itertools import pairwise

_LABEL = re.compile(r"^[>*_# ]{0,8}(?:final )?answer[*_]{0,2} ?:(?:\*\*|__)?", re.IGNORECASE | re.MULTILINE)
# "#### 18" is an answer, and "#### Step 1" a heading.
_MARKER = re.compile(
    r"####(?= *+(?:[^\n]{1,80}+\s*+\Z|[-$\d]\S{0,200}+\s))|<answer>|\\boxed(?=\{)|\banswer[*_]{0,2} ?:"
    r"|\b(?:the|my|final|correct) answer is\b:?",
    re.IGNORECASE,
)
_LATEX = re.compile(r"\\(?:text|math)?(?:bf|rm|it|text|boxed)\b|\$\$|\\[][(),!]|</answer>|```\w*")
_SENTENCE_END = re.compile(
    r"(?:(?<!\be\.g|\bi\.e|\bMrs)(?<!\bvs|\bM[rs]|\bDr|\bSt)(?<!\bProf)\.|[!?])[\"')`]?(?=\s+[A-Z`\"'(])|[。！？]|\n"  # noqa: RUF001
)
_LIST_MARK = re.compile(r"^[ \t]{0,8}(?:[-*•]|\d{1,2}[.)]) +", re.MULTILINE)


def split_reasoning(reply: str) -> tuple[str, str]:
    """Return the text before and after the last `Answer:` that starts a line. Without one, all of it is the answer."""
    in_code = (match.span() for match in re.finditer(r"```.*?(?:```|\Z)", reply, re.DOTALL))
    starts, ends = zip((0, 0), *in_code, strict=True)
    labels = [label for label in _LABEL.finditer(reply) if label.start() >= ends[bisect(starts, label.start()) - 1]]
    if not labels:
        return "", reply
    return reply[: labels[-1].start()].strip(), reply[labels[-1].end() :].strip()


def final_answer(reply: str) -> str:
    """Return the short answer in `reply`, or the whole reply if none is marked.

    The answer is what is boxed, or what follows the last `####`, `Answer:` or `the answer is`.
    """
    *before, rest = _MARKER.split(reply)
    if not before:
        return reply.strip()
    boxed = re.match(r"\{((?:[^{}]|\{[^{}]*\})*+)\}", rest[:1000])
    if boxed:
        rest = boxed[1]
    rest = _without_latex(rest[:2000])
    line = next(filter(None, (line.strip(" \t*") for line in rest.splitlines())), reply.strip())
    if re.fullmatch(r"\{[^{}\"]*\}", line):
        line = line[1:-1]
    # A second sentence is an explanation; the full stop in "St. Louis" or "J. Smith" ends none.
    return re.split(r"(?<=[^\s.]{4}[.!])\s+(?=[A-Z])|(?<=\d[.!])\s+(?=[A-Z])", line, maxsplit=1)[0]


def _without_latex(text: str) -> str:
    """Remove the LaTeX that only styles a formula. A fraction gets a slash only if that keeps its meaning."""
    text = re.sub(r"\\(?:text|math)(?:bf|rm|it)?\{([^{}]*)\}", r"\1", text).replace("{,}", ",")
    text = re.sub(r"(?<=\d)(?=\\[dt]?frac)", " ", _LATEX.sub("", text))
    text = re.sub(r"\\[dt]?frac\{(-?[\w.]+)\}\{([\w.]+)\}", r"\1/\2", text)
    return re.sub(r"\\(?=[$%])", "", text)


def sentences(text: str) -> list[str]:
    """Return the sentences of `text`. Each item of a list counts as one."""
    text = _LIST_MARK.sub("", text)
    ends = [0, *(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]
    parts = (text[start:end].strip() for start, end in pairwise(ends))
    return [part for part in parts if part]
