"""A user's own shell command, which runs with the user's rights: as a check, or as an agent."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reflexion.core.errors import InputError, expect_kind
from reflexion.core.text import encodable, shorten
from reflexion.parsing.commands import quote
from reflexion.parsing.files import PathLike
from reflexion.sandbox import process, windows_shell
from reflexion.sandbox.asking import VARIABLE
from reflexion.sandbox.outcome import Outcome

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
        folder = Path(self.cwd or ".")
        if not folder.is_dir():
            raise InputError(f"{self.what}'s folder {folder} does not exist")
        await self._require_valid()
        program = await self._missing_program(folder)
        if program:
            raise InputError(f'{self.what} cannot start: "{program}" is not a program here; check its path')
        script = _SCRIPT.match(self.line.strip())
        if script and not (folder / script[1]).exists():
            raise InputError(f"{self.what} cannot start: {folder / script[1]} does not exist; check its path")

    async def run_on(self, text: str, name: str, task: Mapping[str, object] | None = None) -> Outcome:
        """Run the command with `text` on standard input. A `{}` in it becomes a file `name` that holds the same text.

        `task` is written to a JSON file, whose path is in the variable REFLEXION_TASK.
        """
        # On Windows, a virus scanner may still have a file open when the folder is removed.
        with tempfile.TemporaryDirectory(prefix="reflexion-", ignore_cleanup_errors=sys.platform == "win32") as folder:
            file = Path(folder, name)
            env = self.env
            if task:
                task_file = Path(folder, "task.json")
                task_file.write_text(json.dumps(task))
                env = {**(os.environ if env is None else env), VARIABLE: str(task_file)}
            if not text.endswith("\n"):
                text += "\n"
            file.write_text(encodable(text), encoding="utf-8", newline="\n")
            with file.open("rb") as stdin:
                argv = _arguments(self.line, file)
                outcome = await process.run(argv, seconds=self.seconds, cwd=self.cwd, env=env, stdin=stdin)
                has_read = stdin.tell() > 0  # the command shares this position
        outcome = replace(outcome, ignored_the_text=not has_read and not _names_the_text(self.line))
        outcome = replace(outcome, stdout=_cleaned(outcome.stdout, folder), stderr=_cleaned(outcome.stderr, folder))
        refusal = _refusal(outcome)
        if refusal:
            raise InputError(f"{self.what} cannot run: {shorten(refusal, 200)}")
        return outcome

    async def _require_valid(self) -> None:
        """Refuse a command that the shell cannot read."""
        if sys.platform == "win32":
            if "\n" in self.line.strip():
                raise InputError(f"{self.what} has several lines, and cmd.exe runs only the first; join them with &&")
            return
        if not shutil.which(SHELL):
            raise InputError(f"{self.what} needs a POSIX shell; install one as {SHELL}")
        problem = await self._shell_errors("-nc", self.line)
        if problem:
            raise InputError(f"{self.what} is not valid shell: {problem}")

    async def _missing_program(self, folder: Path) -> str | None:
        """Return the program that the command starts with, if the shell cannot find it."""
        if sys.platform == "win32":
            return windows_shell.missing_program(self.line, folder, self.env)
        program = re.match(r"\s*([\w./-]+)(?:\s|$)", self.line)
        if program and await self._shell_errors("-c", 'command -v "$0" || echo missing >&2', program[1]):
            return program[1]
        return None

    async def _shell_errors(self, *arguments: str) -> str:
        """Run the shell with `arguments`, and return what it wrote to standard error."""
        outcome = await process.run([SHELL, *arguments], seconds=10, cwd=self.cwd, env=self.env)
        return shorten(outcome.stderr, 200)


def _arguments(line: str, file: Path) -> Sequence[str]:
    """Return the arguments that run `line` in the system's shell, with the path of `file` for each `{}`."""
    if sys.platform == "win32":
        line = line.replace('"{}"', "{}")  # a path with spaces gets quotes, which a second pair would undo
    line = _FILE.sub(lambda braces: quote(str(file)) if braces[0] == "{}" else "{}", line)
    if sys.platform == "win32":
        return windows_shell.command_line(line)
    return [SHELL, "-c", line]


def _names_the_text(line: str) -> bool:
    return "{}" in _FILE.findall(line) or "/dev/stdin" in line


def _cleaned(said: str, folder: str) -> str:
    """Return `said` without colours and the folder's random name, so that the same failure gives the same text."""
    said = colourless(said).replace(folder + os.sep, "")
    if sys.platform == "win32":
        for separator in ("/", "\\\\"):  # as in a URL, and as in JSON or a repr
            said = said.replace(folder.replace(os.sep, separator) + separator, "")
    return said


def _refusal(outcome: Outcome) -> str | None:
    """Return what the shell said if it could not start a program, or else None."""
    if sys.platform == "win32":
        return windows_shell.refusal(outcome)
    last_line = (outcome.stderr.strip() or outcome.stdout.strip()).rpartition("\n")[2]
    if outcome.status in (126, 127) and last_line.startswith(f"{SHELL}:"):
        return last_line
    return None


def colourless(text: str) -> str:
    """Return `text` without terminal escape codes."""
    return _COLOUR.sub("", text)
