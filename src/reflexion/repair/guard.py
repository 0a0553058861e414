"""Deciding which edits could weaken the check, and so must be undone."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from reflexion.repair.patch import File, FileChange

_PATTERNS = """
    test tests Tests __tests__ spec specs e2e testdata test_data test-data fixtures __snapshots__ __mocks__ t
    test_* test-* test.* tests.* *_test.* *_tests.* *-test.* *.test.* *.spec.* *_spec.rb *Test.* *Tests.* *.Tests *.snap
    *.golden *.feature *.bats run_tests* runtests* run-tests*
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc
    sitecustomize.py usercustomize.py *.pth *.dist-info *.egg-info
    jest.config.* jest.setup.* setupTests.* vitest.* .mocharc* karma.conf.* playwright.config.* cypress.config.* .npmrc
    phpunit.xml* .rspec Rakefile pom.xml build.gradle* .cargo Makefile makefile GNUmakefile justfile Taskfile.*
    ruff.toml .ruff.toml mypy.ini .mypy.ini .flake8 .pylintrc pyrightconfig.json .eslint* eslint.config.* tsconfig*.json
    .golangci.* clippy.toml .pre-commit-config.yaml .github .gitlab-ci.yml .ci .circleci .gitignore
""".split()  # noqa: SIM905
_RUNNERS = ("pytest", "_pytest", "pluggy", "unittest", "doctest")
_RUNNER_KEYS = ("scripts", "jest", "mocha", "ava", "vitest", "tap", "nyc", "c8", "eslintConfig", "config")


@dataclass(frozen=True)
class Guard:
    """Protects a project's tests, their settings and the check's scripts from edits.

    The command `check` and its `scripts` run in the project's folder `within`. `protect` holds patterns of further
    files to protect. A file that matches `allow` is never protected.
    """

    check: str
    within: str = "."
    allow: Sequence[str] = ()
    protect: Sequence[str] = ()
    scripts: Collection[str] = ()

    def protects(self, name: str) -> bool:
        """Whether every edit to the file `name` is forbidden."""
        if self._matches(name, self.allow):
            return False
        scripts = (posixpath.normpath(f"{self.within}/{script}") for script in self.scripts)
        return self._matches(name, self.protect) or _has_part(name, _PATTERNS) or name in scripts

    def forbids(self, name: str, change: FileChange) -> bool:
        """Whether a change touches a protected file, shadows the test runner, or alters a file's tests or settings."""
        if self._matches(name, self.allow):
            return False
        path = PurePosixPath(name)
        runners = (*_RUNNERS, *re.findall(r"-m +(\w+)", self.check))
        if self.protects(name):
            return True
        if change.before is None:
            module = PurePosixPath(posixpath.relpath(name, self.within)).parts[0].removesuffix(".py")
            if module in runners:
                return True
        part = _TEST_PARTS.get(path.name) or _TEST_PARTS.get(path.suffix)
        return bool(part and _read(part, change.before) != _read(part, change.after))

    def _matches(self, name: str, patterns: Sequence[str]) -> bool:
        """Whether a pattern matches a part of the path, or the path from the project's top or the check's folder."""
        plain = [posixpath.normpath(pattern) for pattern in patterns]
        whole = [*plain, *(posixpath.normpath(f"{self.within}/{pattern}") for pattern in plain)]
        return _has_part(name, plain) or any(fnmatchcase(name, one) or fnmatchcase(name, f"{one}/*") for one in whole)


def _has_part(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(part, pattern) for part in name.split("/") for pattern in patterns)


def _read(part: Callable[[str], object], file: File | None) -> object:
    """Return the tests or test settings that `part` finds in the file, or None if there are none."""
    text = ""
    if file:
        text = file.data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    try:
        return part(text) or None
    except (ValueError, AttributeError, configparser.Error):
        return None  # so a broken file may be fixed, as long as that adds no test settings


def _keys(table: dict[str, object], keys: Sequence[str]) -> dict[str, object]:
    return {key: table[key] for key in keys if key in table}


def _tool_sections(text: str) -> object:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections() if not name.startswith(("metadata", "options"))}


# For each file that mixes the program with its tests or their settings, a function that extracts the latter.
_TEST_PARTS: dict[str, Callable[[str], object]] = {
    "pyproject.toml": lambda text: _keys(tomllib.loads(text), ["tool"]),
    "setup.cfg": _tool_sections,
    "package.json": lambda text: _keys(json.loads(text), _RUNNER_KEYS),
    "Cargo.toml": lambda text: re.findall(r"(?m)^\s*(?:\[\[test\]\]|(?:auto|doc)?tests?\s*=.*|harness\s*=.*)", text),
    "CMakeLists.txt": lambda text: re.findall(
        r"(?i)(?:add_test|enable_testing|set_tests_properties)\s*\([^)]*\)", text
    ),
    ".rs": lambda text: re.findall(r"(?ms)^#\[(?:cfg\(test\)|test)\].*?^\}|^#!\[cfg\(.*?\]", text),
    ".py": lambda text: re.findall(r"(?m)^ *>>> .*(?:\n(?! *(?:$|\"\"\"|''')).*)*", text),
}
