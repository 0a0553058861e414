"""No check at all, for work in production."""

from dataclasses import dataclass
from typing import NoReturn

from reflexion.core.errors import Halt
from reflexion.core.result import UNCHECKED
from reflexion.core.values import Attempt, Task


@dataclass(frozen=True)
class Unchecked:
    """Ends the run at its first answer, with no verdict.

    `kind` is that of the check which it stands in for, so that the run still gets what was learned under that check.
    """

    kind: str = ""
    gives_verdicts = False

    async def __call__(self, task: Task, attempt: Attempt) -> NoReturn:
        raise Halt(reason=UNCHECKED)
