"""Finding the files that a check command runs, directly or through make and npm."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_RUN = re.compile(
    r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?=([\w.-]*/[\w./-]+))"
    r"|\b(?:python[\d.]*|(?:ba|z)?sh|node|ruby|perl|php|source)\s+(?:-[A-Zeux]+\s+)*[\"']?([\w./-]+)",
    re.MULTILINE,
)
_TESTED = re.compile(r"\b(?:pytest|mocha|ava|rspec|bats|node --test)\b([^;&|\n]*)")
_TEST_FILE = re.compile(r"(?<!--cov)\s[\"']?([\w./][\w./-]*\.(?:py|[cm]?[jt]s|rb|bats))\b")
_MAKE = re.compile(r"(?:\bmake|\$\(MAKE\))(?: -\w+)*((?: [\w.-]+)*)")
_NPM = re.compile(r"\b(?:npm|yarn|pnpm|bun)(?: run)? ([\w:.-]+)")


def scripts_of(check: str, folder: Path) -> set[str]:
    """Return the paths of the scripts and test files that `check` runs, relative to `folder`."""
    commands = [check]
    for command in commands:  # the list grows as commands lead to others
        commands += {*_make_commands(command, folder), *_npm_commands(command, folder)} - set(commands)
    text = "\n".join(commands)
    given = (found[1] for found in _TESTED.finditer(text) if "doctest" not in found[1])
    return {found[1] or found[2] for found in _RUN.finditer(text)} | set(_TEST_FILE.findall(" ".join(given)))


def _make_commands(command: str, folder: Path) -> Iterator[str]:
    """Yield the recipes of the make targets that `command` names, and a `make` command for each prerequisite."""
    for found in _MAKE.finditer(command):
        with suppress(OSError, UnicodeDecodeError):
            rules = re.findall(r"(?m)^(\w[\w.-]*) *:(?!=)(.*)((?:\n\t.*)*)", (folder / "Makefile").read_text("utf-8"))
            targets = found[1].split()
            if targets:
                rules = [rule for rule in rules if rule[0] in targets]
            else:
                rules = rules[:1]  # make's default target
            for _, needs, recipe in rules:
                yield re.sub(r"\$[({]PYTHON[)}]", "python", recipe.replace("\t@", "\t"))
                yield from (f"make {need}" for need in re.findall(r"\w[\w.-]*", needs))


def _npm_commands(command: str, folder: Path) -> Iterator[str]:
    for name in _NPM.findall(command):
        with suppress(OSError, ValueError, LookupError, TypeError):
            yield str(json.loads((folder / "package.json").read_bytes())["scripts"][name])
