"""No check at all, for work in production."""

from dataclasses import dataclass
from typing import NoReturn

from reflexion.core.errors import Halt
from reflexion.core.result import UNCHECKED
from reflexion.core.values import Attempt, Task


@dataclass(frozen=True)
class Unchecked:
    """Ends the run at its first answer, with no verdict.

    Set `kind` to the kind of the check that this replaces, so that the run still gets what was learned under it.
    """

    kind: str = ""
    gives_verdicts = False

    async def __call__(self, task: Task, attempt: Attempt) -> NoReturn:
        raise Halt(reason=UNCHECKED)
