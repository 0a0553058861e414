"""Any shell command as a check."""

from dataclasses import KW_ONLY, dataclass, field

from reflexion.core.files import PathLike
from reflexion.core.replies import defines_something
from reflexion.core.values import Attempt, Task, Verdict
from reflexion.evaluators.logs import verdict_of
from reflexion.sandbox.shell import ShellCommand


@dataclass(frozen=True)
class Command:
    """Passes when `command` exits with status 0. What it prints is the feedback. It runs with your rights.

    It gets the output on standard input, and as a file where it has `{}`; write `{{}}` for the braces themselves.
    The variable REFLEXION_TASK names a JSON file with the task.
    For partial credit it can print `score: 0.7`, lines that start with `PASS` and `FAIL`, or `3 passed, 1 failed`.
    SARIF, JUnit and `file:line:column` lines become the verdict's checks.
    """

    command: str
    _: KW_ONLY
    timeout: float = 60
    cwd: PathLike | None = None
    suffix: str | None = None
    _shell: ShellCommand = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_shell", ShellCommand(self.command, "the check command", self.timeout, self.cwd))

    @property
    def kind(self) -> str:
        return f"command {self.command.strip()}"

    async def prepare(self, task: Task) -> None:
        await self._shell.require_startable()

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        text = attempt.text
        name = "output" + (_suffix(text) if self.suffix is None else self.suffix)
        outcome = await self._shell.run_on(text, name, task)
        said = "\n".join(filter(None, (outcome.stdout.strip(), outcome.stderr.strip())))
        return verdict_of(outcome.status, said, outcome.limit)


def _suffix(text: str) -> str:
    return ".py" if defines_something(text) else ".json" if text.lstrip().startswith(("{", "[")) else ".txt"
