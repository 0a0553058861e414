"""Any shell command as a check."""

import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path

from reflexion.core import ambient, secrets
from reflexion.core.errors import InputError
from reflexion.core.text import plain
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Task, Verdict
from reflexion.parsing.files import PathLike
from reflexion.parsing.logs import verdict_of
from reflexion.parsing.replies import suffix_of
from reflexion.sandbox.asking import VARIABLE, asks_for_the_task
from reflexion.sandbox.shell import ShellCommand

_TASK_FIELDS = ("id", "prompt", "user", "tags", "metadata")
_USAGE = re.compile(r"^usage:", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Command:
    """Passes when `command` exits with status 0 and reports no failed test. What it prints is the feedback.

    The command runs with your rights. It gets the output on standard input, and as a file wherever it has `{}`; write
    `{{}}` for literal braces. The variable REFLEXION_TASK names a JSON file with the task. That file has the target
    only if the command or its script mentions the variable. Providers' keys and reflexion's own are removed from the
    environment, except for those in `pass_env`.

    The file's extension is `suffix`, or by default that of the answer's language.

    For partial credit, the command can print `score: 0.7`, lines that start with `PASS` and `FAIL`, or `3 passed, 1
    failed`. SARIF, JUnit and `file:line:column` lines become the verdict's checks.
    """

    command: str
    _: KW_ONLY
    timeout: float = 60
    cwd: PathLike | None = None
    suffix: str | None = None
    pass_env: Sequence[str] = ()
    _shell: ShellCommand = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "pass_env", secrets.names_in(self.pass_env))
        object.__setattr__(self, "_shell", ShellCommand(self.command, "the check command", self.timeout, self.cwd))

    @cached_property
    def _asks_for_the_target(self) -> bool:
        return VARIABLE in self.pass_env or asks_for_the_task(self.command, Path(self.cwd or "."))

    @property
    def kind(self) -> str:
        return f"command {self.command.strip()}"

    async def prepare(self, task: Task) -> None:
        await self._shell.require_startable()

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        text = attempt.text
        name = "output" + (suffix_of(text, attempt.language) if self.suffix is None else self.suffix)
        task_fields = {field: plain(getattr(task, field)) for field in _TASK_FIELDS}
        if task.target is None or await call(lambda: self._asks_for_the_target):
            task_fields["target"] = plain(task.target)
        elif VARIABLE in text:
            # If the command saved this output, the next run could take it for a script that asks for the target.
            return Verdict(False, feedback=f"The answer may not use {VARIABLE}. Solve the task without it.")
        shell = replace(self._shell, env=secrets.for_a_check(os.environ, self.pass_env))
        outcome = await shell.run_on(text, name, task_fields)
        printed = "\n".join(filter(None, (outcome.stdout.strip(), outcome.stderr.strip())))
        if outcome.status and outcome.ignored_the_text and _is_only_a_reply(attempt):
            self._suggest_the_file(printed)
        return verdict_of(outcome.status, secrets.masked(printed), outcome.limit, text)

    def _suggest_the_file(self, printed: str) -> None:
        """Say that the command may lack its `{}`. If it printed its usage, no other answer would do better."""
        hint = f'if it takes a file, write "{self.command.strip()} {{}}"'
        if _USAGE.search(printed):
            raise InputError(f"the check command printed its usage and did not read the answer; {hint}")
        ambient.warn(f"the check command failed without reading the answer; {hint}")


def _is_only_a_reply(attempt: Attempt) -> bool:
    """Whether a model wrote the attempt with no tool. Any other agent may have left its work where the check looks."""
    run = ambient.current()
    return run is not None and "actor" in run.result.models and not attempt.actions
