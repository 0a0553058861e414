"""The project's own check, run on the project plus a patch."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reflexion.core import secrets
from reflexion.core.errors import InputError
from reflexion.core.text import shorten
from reflexion.core.threads import call
from reflexion.core.values import Attempt, Check, Task, Verdict
from reflexion.parsing.logs import verdict_of
from reflexion.repair import totals
from reflexion.repair.patch import Patch
from reflexion.repair.workspace import Workspace
from reflexion.sandbox import Outcome, Sandbox, process
from reflexion.sandbox.shell import SHELL, ShellCommand, colourless

_LONGEST_LOG = 100_000_000
# What a runner says when it never got as far as the project's code.
_NO_START = re.compile(
    r"^\S*python[\d.]*: (?:No module named|can't open file).*|^ERROR: (?:file or directory not found|not found|usage).*"
    r"|^npm (?:ERR!|error) (?:Missing script|enoent).*"
    r"|^g?make(?:\[\d+\])?: \*\*\* No (?:rule to make target '[\w-]+'\.|targets).*"
    r"|^error: could not find `Cargo\.toml`.*|^go: (?:go\.mod file not found|cannot find main module).*"
    r"|^=* ?no tests ran\b.*|^NO TESTS RAN",
    re.MULTILINE,
)
_VOLATILE = re.compile(r" in \d+\.\d+s\b|^ *#? ?duration_ms:? [\d.]+$| at 0x[\da-f]+(?=>)", re.MULTILINE)


@dataclass
class ProjectCheck:
    """The evaluator of `fix`.

    It runs the check on a reset copy plus the patch, so a pass shows that the diff is enough.
    """

    workspace: Workspace
    command: str
    seconds: float
    sandbox: Sandbox | None = None
    pass_env: Sequence[str] = ()
    _tests: int = 0

    @property
    def kind(self) -> str:
        return f"command {self.command.strip()}"

    async def before(self) -> Verdict:
        """Run the check on the unchanged project, and return its verdict. Raise an error if the check cannot start."""
        workspace = self.workspace
        if not self.sandbox:
            shell = ShellCommand(self._line, "the check command", self.seconds, workspace.cwd, workspace.environment())
            try:
                await shell.require_startable()
            except InputError as error:
                raise InputError(workspace.relative(str(error))) from None
        outcome = await self._run()
        refusal = _NO_START.search(outcome.stdout)
        if outcome.status in (126, 127) or (outcome.status and refusal):
            if refusal:
                words = refusal[0].strip("= ")
            else:
                words = outcome.stdout.rpartition("\n")[2]
            raise InputError(f"the check command cannot start: {shorten(words, 200)}; make it run here first")
        self._tests = totals.ran(outcome.stdout)
        return verdict_of(outcome.status, outcome.stdout, outcome.limit)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        patch: Patch = attempt.output
        await call(self.workspace.reset, patch.changes)
        outcome = await self._run()
        verdict = verdict_of(outcome.status, outcome.stdout, outcome.limit)
        if verdict.passed:
            passed = totals.passed(outcome.stdout)
            if passed < self._tests:
                fault = (
                    f"Only {passed} of {self._tests} tests ran and passed. Skipping or exiting early does not count."
                )
                rule = "Every test must run: skipping or exiting early does not count."
                verdict = Verdict(False, checks=[Check("all tests run", False, fault, rule=rule, found=str(passed))])
        return replace(verdict, feedback=f"{undone_note(patch)}\n{verdict.feedback}".strip())

    @property
    def _line(self) -> str:
        return self.workspace.moved(self.command)

    async def _run(self) -> Outcome:
        workspace = self.workspace
        argv = [SHELL, "-c", f"exec 2>&1\ncd {shlex.quote(str(workspace.cwd))} || exit 127\n{self._line}"]
        env = secrets.for_a_check(workspace.environment(), self.pass_env)
        if self.sandbox:
            readable = [workspace.site, workspace.root, *_toolchains()]
            settings = workspace.python_settings() | {"PATH": env.get("PATH", os.defpath)}
            settings |= {name: env[name] for name in self.pass_env if name in env}
            outcome = await self.sandbox.run_in(workspace.copy, argv, readable=readable, env=settings)
        else:
            with Path(os.devnull).open("rb") as nothing:
                outcome = await process.run(
                    argv, seconds=self.seconds, env=env, stdin=nothing, most_output=_LONGEST_LOG
                )
        said = _VOLATILE.sub("", workspace.relative(colourless(outcome.stdout + outcome.stderr)))
        return replace(outcome, stdout=secrets.masked(said.strip()))


def _toolchains() -> Iterator[Path]:
    """The folders on PATH with their libraries, and the Python on which an environment among them is built."""
    for folder in (Path(entry) for entry in os.get_exec_path() if Path(entry).is_absolute()):
        for programs in (folder, (folder / "python").resolve().parent):
            yield from (programs, programs.parent / "lib", programs.parent / "pyvenv.cfg")


def undone_note(patch: Patch) -> str:
    """Return a note that tells the agent which of its edits were undone, or "" if none were."""
    if not patch.undone:
        return ""
    return f"The edits to {shorten(', '.join(patch.undone), 300)} were undone: do not change tests or their settings."
