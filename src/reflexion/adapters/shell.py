"""Any shell command as an actor."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

from reflexion.adapters.base import Adapter
from reflexion.core import ambient, secrets
from reflexion.core.errors import AttemptFailed, InputError
from reflexion.core.text import clip
from reflexion.core.values import Brief, Step, Task
from reflexion.parsing.files import PathLike
from reflexion.sandbox.shell import ShellCommand


@dataclass(frozen=True)
class Shell(Adapter):
    """Runs `command`, with your rights, and returns what it prints. Its standard error is a step.

    It gets the brief on standard input, and as a file where it has `{}`. An exit status other than 0, or running for
    `timeout` seconds, fails the attempt. What it spends on a model of its own is unknown. It inherits the variables
    but for reflexion's own keys, unless they are in `pass_env`. `env` replaces them all.
    """

    command: str
    _: KW_ONLY
    timeout: float = 1800
    cwd: PathLike | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)
    pass_env: Sequence[str] = ()
    _shell: ShellCommand = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "pass_env", secrets.names_in(self.pass_env))
        shell = ShellCommand(self.command, "the agent command", self.timeout, self.cwd, self.env)
        object.__setattr__(self, "_shell", shell)

    async def prepare(self, task: Task) -> None:
        if task.images:
            raise InputError("an agent command does not take images; name their files in the task instead")
        if ambient.has_money_cap():
            raise InputError(
                "a money cap cannot cover an agent command, whose cost is unknown; cap seconds or attempts"
            )
        await self._shell.require_startable()

    async def __call__(self, brief: Brief) -> str:
        return await self.answer(self._prompt(brief))

    async def answer(self, prompt: str) -> str:
        env = secrets.for_an_agent(os.environ, self.pass_env) if self.env is None else self.env
        outcome = await replace(self._shell, env=env).run_on(prompt, "brief.txt")
        log = secrets.masked(outcome.stderr.strip())
        if log:
            ambient.record(Step("log", clip(log, 4000)))
        if outcome.limit:
            raise AttemptFailed(f"The agent was stopped at {outcome.limit}.")
        if outcome.status:
            last_words = clip(log or secrets.masked(outcome.stdout.strip()), 1000)
            raise AttemptFailed(f"The agent ended with status {outcome.status}.\n{last_words}".strip())
        return outcome.stdout.rstrip("\n")
