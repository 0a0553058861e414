"""A user's own shell command, which runs with the user's rights: as a check, or as an agent."""

import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from reflexion.core.errors import InputError, expect_kind
from reflexion.core.text import encodable, shorten
from reflexion.parsing.files import PathLike
from reflexion.sandbox import process
from reflexion.sandbox.asking import VARIABLE
from reflexion.sandbox.process import Outcome

SHELL = "/bin/sh"
_FILE = re.compile(r"\{\{\}\}|\{\}")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SCRIPT = re.compile(r"(?:\S*/)?(?:python[\d.]*|(?:ba|z)?sh|node|ruby|perl) +([\w./-]+\.\w+)(?:\s|$)")


@dataclass(frozen=True)
class ShellCommand:
    """A line of shell with its time limit. `what` names it in messages, such as "the check command"."""

    line: str
    what: str
    seconds: float
    cwd: PathLike | None = None
    env: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        expect_kind(self.line, str, self.what, "one line of shell")
        if not self.line.strip():
            raise InputError(f"{self.what} is empty")

    async def require_startable(self) -> None:
        """Refuse a command that cannot start, without running it."""
        if not shutil.which(SHELL):
            raise InputError(f"{self.what} needs a POSIX shell; on Windows, use WSL 2")
        folder = Path(self.cwd or ".")
        if not folder.is_dir():
            raise InputError(f"{self.what}'s folder {folder} does not exist")
        problem = await self._shell_errors("-nc", self.line)
        if problem:
            raise InputError(f"{self.what} is not valid shell: {problem}")
        program = re.match(r"\s*([\w./-]+)(?:\s|$)", self.line)
        if program and await self._shell_errors("-c", 'command -v "$0" || echo missing >&2', program[1]):
            raise InputError(f'{self.what} cannot start: "{program[1]}" is not a program here; check its path')
        script = _SCRIPT.match(self.line.strip())
        if script and not (folder / script[1]).exists():
            raise InputError(f"{self.what} cannot start: {folder / script[1]} does not exist; check its path")

    async def run_on(self, text: str, name: str, task: Mapping[str, object] | None = None) -> Outcome:
        """Run the command with `text` on standard input. A `{}` in it becomes a file `name` that holds the same text.

        `task` is written to a JSON file, whose path is in the variable REFLEXION_TASK.
        """
        with tempfile.TemporaryDirectory(prefix="reflexion-") as folder:
            file = Path(folder, name)
            env = self.env
            if task:
                task_file = Path(folder, "task.json")
                task_file.write_text(json.dumps(task))
                env = {**(os.environ if env is None else env), VARIABLE: str(task_file)}
            if not text.endswith("\n"):
                text += "\n"
            file.write_text(encodable(text), encoding="utf-8")
            line = _FILE.sub(lambda braces: shlex.quote(str(file)) if braces[0] == "{}" else "{}", self.line)
            with file.open("rb") as stdin:
                argv = [SHELL, "-c", line]
                outcome = await process.run(argv, seconds=self.seconds, cwd=self.cwd, env=env, stdin=stdin)
        # Remove the folder's random name, so that the same failure gives the same text each time.
        stdout, stderr = (colourless(said).replace(f"{folder}/", "") for said in (outcome.stdout, outcome.stderr))
        last_line = (stderr.strip() or stdout.strip()).rpartition("\n")[2]
        if outcome.status in (126, 127) and last_line.startswith(f"{SHELL}:"):
            raise InputError(f"{self.what} cannot run: {shorten(last_line, 200)}")
        return replace(outcome, stdout=stdout, stderr=stderr)

    async def _shell_errors(self, *arguments: str) -> str:
        """Run the shell with `arguments`, and return what it wrote to standard error."""
        outcome = await process.run([SHELL, *arguments], seconds=10, cwd=self.cwd, env=self.env)
        return shorten(outcome.stderr, 200)


def colourless(text: str) -> str:
    """Return `text` without terminal escape codes."""
    return _COLOUR.sub("", text)
