"""A person as the check."""

import re
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from reflexion.core.contracts import expect
from reflexion.core.errors import Halt, InputError, require_threshold
from reflexion.core.text import harmless, shorten
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Task, Verdict
from reflexion.parsing.replies.grades import read_grade

_Grade = bool | float | str
_Answer = _Grade | tuple[_Grade, str] | Verdict

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Human:
    """Asks a person for a grade and a comment: at the terminal, or through `ask(task, attempt)`, sync or async.

    `ask` returns a grade, a pair of a grade and a comment, or a `Verdict`. A grade is yes or no, a number from 0 to 1,
    or text such as "7/10". A grade of at least `threshold` passes.
    """

    ask: Callable[[Task, Attempt], _Answer | Awaitable[_Answer]] | None = None
    _: KW_ONLY
    threshold: float = 0.8
    kind = ""  # a person grades all kinds of work

    def __post_init__(self) -> None:
        require_threshold(self.threshold)
        if self.ask is not None:
            expect(self.ask, "callback", "task", "attempt")

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        answer: Any = await call(self.ask or _at_the_terminal, task, attempt)
        if isinstance(answer, Verdict):
            return answer
        if isinstance(answer, tuple) and len(answer) == 2:
            grade, comment = answer
        else:
            grade = answer
            comment = ""
        score = _score(grade)
        if score is None:
            raise InputError(f"{shorten(repr(grade), 80)} is no grade; give True, False or a number from 0 to 1")
        return Verdict(score >= self.threshold, score, comment)


def _score(grade: object) -> float | None:
    """Return `grade` as a number from 0 to 1, or None if it is not a grade."""
    if isinstance(grade, str):
        found = read_grade({"y": "yes", "n": "no"}.get(grade.strip().lower(), grade))
        return found.score if found else None
    if isinstance(grade, int | float) and 0 <= grade <= 1:
        return float(grade)
    return None


def _at_the_terminal(task: Task, attempt: Attempt) -> tuple[float, str]:
    with _one_at_a_time:
        print(harmless(f"\nTask: {shorten(task.prompt, 300)}\n\n{attempt.text}\n"), file=sys.stderr)
        while True:
            line = _input("Is it good? [y]es, [n]o, a grade such as 7/10, or [q]uit: ")
            score = _score(line)
            if score == 1:
                return score, ""
            if score is not None:
                return score, _input("What should change? ")
            if re.fullmatch("q|quit", line, re.IGNORECASE):
                raise Halt("the person stopped it", reason="gave_up")


def _input(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)  # standard output is for the result
    try:
        return input().strip()
    except (EOFError, OSError):
        raise InputError("no one can answer, for standard input has ended; use a terminal, or Human(ask)") from None
