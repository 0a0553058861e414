"""Which edits could weaken the check, and so do not count."""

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
    """`check` and its `scripts` are run in the folder `within` of the project. `allow` wins over all that protects."""

    check: str
    within: str = "."
    allow: Sequence[str] = ()
    protect: Sequence[str] = ()
    scripts: Collection[str] = ()

    def protects(self, name: str) -> bool:
        """Whether no edit at all to the file `name` counts."""
        if self._matches(name, self.allow):
            return False
        scripts = (posixpath.normpath(f"{self.within}/{script}") for script in self.scripts)
        return self._matches(name, self.protect) or _has_part(name, _PATTERNS) or name in scripts

    def forbids(self, name: str, change: FileChange) -> bool:
        if self._matches(name, self.allow):
            return False
        path = PurePosixPath(name)
        runners = (*_RUNNERS, *re.findall(r"-m +(\w+)", self.check))
        shadows = (
            change.before is None
            and PurePosixPath(posixpath.relpath(name, self.within)).parts[0].removesuffix(".py") in runners
        )
        part = _TEST_PARTS.get(path.name) or _TEST_PARTS.get(path.suffix)
        return self.protects(name) or shadows or bool(part and _read(part, change.before) != _read(part, change.after))

    def _matches(self, name: str, patterns: Sequence[str]) -> bool:
        """A pattern is for a name in any folder, or for a path from the project's top or from the check's folder."""
        plain = [posixpath.normpath(pattern) for pattern in patterns]
        whole = [*plain, *(posixpath.normpath(f"{self.within}/{pattern}") for pattern in plain)]
        return _has_part(name, plain) or any(fnmatchcase(name, one) or fnmatchcase(name, f"{one}/*") for one in whole)


def _has_part(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(part, pattern) for part in name.split("/") for pattern in patterns)


def _read(part: Callable[[str], object], file: File | None) -> object:
    text = ""
    if file:
        text = file.data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    try:
        return part(text) or None
    except (ValueError, AttributeError, configparser.Error):
        return None  # then a broken file may be mended, as long as that brings no test settings


def _keys(table: dict[str, object], keys: Sequence[str]) -> dict[str, object]:
    return {key: table[key] for key in keys if key in table}


def _tool_sections(text: str) -> object:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections() if not name.startswith(("metadata", "options"))}


# Files that hold both the program and its tests, or the tests' settings; and how to find the latter.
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
