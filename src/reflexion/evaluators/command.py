"""Any shell command as a check."""

import re
import shlex
import shutil
import tempfile
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from reflexion.core.errors import InputError, expect_kind
from reflexion.core.files import PathLike
from reflexion.core.replies import defines_something
from reflexion.core.text import clip, encodable, shorten
from reflexion.core.values import Attempt, Check, Task, Verdict
from reflexion.sandbox import process

_SHELL = "/bin/sh"
_FILE = re.compile(r"\{\{\}\}|\{\}")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_RESULT_LINE = re.compile(r"^(PASS(?:ED)?|FAIL(?:ED)?|ok|not ok)\b[: \t-]+(\S.*)", re.MULTILINE)
_SCORE_LINE = re.compile(r"^score ?[:=] ?(0?\.\d+|0|1(?:\.0+)?)$", re.IGNORECASE | re.MULTILINE)
_SCRIPT = re.compile(r"(?:\S*/)?(?:python[\d.]*|(?:ba|z)?sh|node|ruby|perl) +([\w./-]+\.\w+)(?:\s|$)")


@dataclass(frozen=True)
class Command:
    """Passes when `command` exits with status 0. What it prints is the feedback. It runs with your rights.

    It gets the output on standard input, and as a file where it has `{}`; write `{{}}` for the braces themselves.
    For partial credit it can print `score: 0.7`, lines that start with `PASS` and `FAIL`, or `3 passed, 1 failed`.
    """

    command: str
    _: KW_ONLY
    timeout: float = 60
    cwd: PathLike | None = None
    suffix: str | None = None

    def __post_init__(self) -> None:
        expect_kind(self.command, str, "the check command", "one line of shell")
        if not self.command.strip():
            raise InputError("the check command is empty")

    async def prepare(self, task: Task) -> None:
        """Refuse a command that cannot start, without running it."""
        if not shutil.which(_SHELL):
            raise InputError("a check command needs a POSIX shell; on Windows, use WSL 2")
        folder = Path(self.cwd or ".")
        if not folder.is_dir():
            raise InputError(f"the check command's folder {folder} does not exist")
        if problem := await self._complaint("-nc", self.command):
            raise InputError(f"the check command is not valid shell: {problem}")
        program = re.match(r"\s*([\w./-]+)(?:\s|$)", self.command)
        if program and await self._complaint("-c", 'command -v "$0" || echo missing >&2', program[1]):
            raise InputError(f'the check command cannot start: "{program[1]}" is not a program here; check its path')
        if (script := _SCRIPT.match(self.command.strip())) and not (folder / script[1]).exists():
            raise InputError(f"the check command cannot start: {folder / script[1]} does not exist; check its path")

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        text = encodable(attempt.text)
        with tempfile.TemporaryDirectory(prefix="reflexion-") as folder:
            file = Path(folder, "output" + (_suffix(text) if self.suffix is None else self.suffix))
            file.write_text(text if text.endswith("\n") else text + "\n", encoding="utf-8")
            command = _FILE.sub(lambda braces: shlex.quote(str(file)) if braces[0] == "{}" else "{}", self.command)
            with file.open("rb") as stdin:
                outcome = await process.run([_SHELL, "-c", command], seconds=self.timeout, cwd=self.cwd, stdin=stdin)
        # Without the folder's random name, the same fault reads the same each time.
        said = _COLOUR.sub("", "\n".join(filter(None, (outcome.stdout.strip(), outcome.stderr.strip()))))
        said = said.replace(f"{folder}/", "")
        if outcome.limit:
            return Verdict(False, feedback=f"The check was stopped at {outcome.limit}.\n{clip(said, 2000)}".strip())
        if outcome.status in (126, 127) and said.rpartition("\n")[2].startswith(f"{_SHELL}:"):
            raise InputError(f"the check command cannot run: {shorten(said.rpartition(chr(10))[2], 200)}")
        return _verdict(outcome.status, said)

    async def _complaint(self, *arguments: str) -> str:
        return shorten((await process.run([_SHELL, *arguments], seconds=10, cwd=self.cwd)).stderr, 200)


def _verdict(status: int, said: str) -> Verdict:
    scores = _SCORE_LINE.findall(said)
    if status == 0:
        return Verdict(True, float(scores[-1]) if scores else 1.0, clip(_SCORE_LINE.sub("", said).strip(), 4000))
    results = [(line, line[1].startswith(("PASS", "ok"))) for line in _RESULT_LINE.finditer(said)][:1000]
    checks = [Check(shorten(line[2], 100), passed, "" if passed else clip(line[0], 400)) for line, passed in results]
    passed, failed = (sum(map(int, re.findall(rf"\b(\d{{1,9}}) {word}\b", said)[-1:])) for word in ("passed", "failed"))
    if not failed:
        passed, failed = sum(check.passed for check in checks), sum(not check.passed for check in checks)
    score = float(scores[-1]) if scores else passed / (passed + max(failed, 1))
    noise = {line[0] for line, passed in results if passed}
    feedback = "\n".join(line for line in said.split("\n") if line not in noise and not _SCORE_LINE.match(line))
    return Verdict(
        False, score, clip(feedback, 4000) or f"The check failed with status {status} and no message.", checks
    )


def _suffix(text: str) -> str:
    return ".py" if defines_something(text) else ".json" if text.lstrip().startswith(("{", "[")) else ".txt"
