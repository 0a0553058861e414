"""What is particular to cmd.exe, in which a user's command runs on Windows."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from reflexion.sandbox.outcome import Outcome

_BUILT_IN = re.compile(
    r"(?:assoc|break|call|cd|chdir|cls|color|copy|date|del|dir|echo|endlocal|erase|exit|for|ftype|goto|if|md|mkdir"
    r"|mklink|move|path|pause|popd|prompt|pushd|rd|rem|ren|rename|rmdir|set|setlocal|shift|start|time|title|type|ver"
    r"|verify|vol)(?:[./:\\]|$)",
    re.IGNORECASE,
)
_PROGRAM = re.compile(r'\s*(?:"([^"%]+)"|([\w.:\\/-]+))(?:\s|$)')
_NO_PROGRAM = 9009  # the exit status
_NO_PROGRAM_WORDS = re.compile(r"^'.+' is not recognized as an internal or external command(?=,\n.*\Z)", re.MULTILINE)


def command_line(line: str) -> str:
    """Return the command line that runs `line`. It is one text, because cmd.exe has its own rules for quotes."""
    shell = os.environ.get("COMSPEC") or "cmd.exe"
    return f'"{shell}" /d /s /c "{line.strip()}"'


def missing_program(line: str, folder: Path, env: Mapping[str, str] | None) -> str | None:
    """Return the program that `line` starts with, if cmd.exe would not find it from `folder`."""
    found = _PROGRAM.match(line)
    if not found:
        return None
    program = found[1] or found[2]
    if _BUILT_IN.match(program):
        return None
    if env is None:
        env = os.environ
    variables = {name.upper(): value for name, value in env.items()}
    places = ["", *variables.get("PATH", "").replace('"', "").split(";")]
    endings = ["", *os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").split(";")]
    for place in places:
        for ending in endings:
            if os.path.isfile(folder / place / (program + ending)):  # noqa: PTH113  (pathlib raises for some folders)
                return None
    return program


def refusal(outcome: Outcome) -> str | None:
    """Return what cmd.exe said if it did not find a program, or else None."""
    said = outcome.stderr.strip()
    if outcome.status == _NO_PROGRAM:
        return said or "a program was not found"
    found = _NO_PROGRAM_WORDS.search(said)
    if outcome.status and found:
        return found[0]
    return None
