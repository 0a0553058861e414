"""Running a user's tests on model-written Python, in the sandbox."""

import ast
import json
import os
import re
import secrets
import sys
import textwrap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reflexion.core.errors import InputError
from reflexion.core.text import plural
from reflexion.core.values import Attempt, Check, Task, Verdict
from reflexion.evaluators.cheating import cheat_in
from reflexion.evaluators.harness.report import SEAL_FILE
from reflexion.evaluators.harness.rewrite import has_test_functions, is_assertion
from reflexion.evaluators.reporting import list_failures
from reflexion.parsing.files import PathLike, read_file
from reflexion.parsing.replies import python_code
from reflexion.sandbox import Outcome, Sandbox

_HARNESS = Path(__file__).with_name("harness")
# Stands in for the solution while the tests themselves are tried out.
_NO_SOLUTION = """
def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args, **kwargs: 1 / 0
"""


@dataclass(frozen=True, init=False)
class Tests:
    """Passes when the Python code in the output passes every test. The score is the share that pass.

    Each of `tests` is a pytest file, a file of bare asserts, or such code itself. It may use the candidate's names
    directly or import them from `solution`. A `conftest.py` beside a test file comes along, as do `files`.
    """

    __test__ = False  # pytest would collect a class of this name from users' own tests

    sandbox: Sandbox
    _tests: tuple[str, ...]
    _files: Mapping[str, str | bytes] = field(repr=False)
    _tried: list[bool] = field(repr=False, compare=False)

    def __init__(
        self, *tests: PathLike, files: PathLike | Iterable[PathLike] = (), sandbox: Sandbox | None = None
    ) -> None:
        if not tests or not all(isinstance(test, str | os.PathLike) for test in tests):
            raise InputError('Tests takes test files, or asserts as text, one by one: Tests("test_a.py", "test_b.py")')
        if isinstance(files, str | os.PathLike):
            files = [files]
        contents: dict[str, str | bytes] = {
            f"_harness/{file.name}": file.read_bytes() for file in _HARNESS.glob("*.py")
        }
        names = []
        for test in tests:
            inline = isinstance(test, str) and bool(re.search(r"\n|^\s*assert\b", test))
            if inline:
                source = textwrap.dedent(str(test))
                _require_tests(source, "the test code")
                name = "asserts"
            else:
                source = read_file(test, "the test file")
                _require_tests(source, f"the test file {test}")
                name = re.sub(r"\W", "_", Path(test).stem)
            while f"{name}.py" in contents or name in ("solution", "conftest", *sys.stdlib_module_names):
                name = f"test_{name}"
            names.append(f"{name}.py")
            contents[names[-1]] = source
            if not inline:
                conftest = Path(test).with_name("conftest.py")
                if conftest.is_file():
                    contents["conftest.py"] = read_file(conftest, "the file")
        vars(self).update(
            sandbox=sandbox or Sandbox(), _tests=tuple(names), _files=_read_files(files) | contents, _tried=[]
        )

    @property
    def kind(self) -> str:
        return f"tests {[self._files[name] for name in self._tests]}"

    async def prepare(self, task: Task) -> None:
        """Try the tests once without a solution, so that a missing sandbox, module or fixture costs no tokens."""
        if self._tried:
            return
        report, _ = await self._run(_NO_SOLUTION)
        for line in report:
            if "broken" in line:
                raise InputError(f"the tests cannot run: {line['broken']}")
        checks = [line["passed"] for line in report if "passed" in line]
        if not checks and {"done": True} in report:
            raise InputError(
                "no test runs; name test classes Test..., call your checking function, or remove the skips"
            )
        if checks and all(checks):
            raise InputError(
                "the tests pass without any solution; use its names in them, or import those from solution"
            )
        self._tried.append(True)

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        code = python_code(attempt.text)
        rule = cheat_in(code, {name: str(self._files[name]) for name in self._tests}, task.prompt)
        if rule:
            return Verdict(False, checks=[Check("honesty", False, rule, rule=rule)])
        report, outcome = await self._run(code)
        checks = [_check(line) for line in report if "passed" in line]
        if outcome.limit or {"done": True} not in report:
            running = next((line["start"] for line in reversed(report) if "start" in line), "Loading the code")
            if outcome.limit:
                ending = f"was stopped at {outcome.limit}"
            else:
                ending = f"ended the process (status {outcome.status})"
            checks.append(Check(running, False, f"{running}: {ending}", found=ending))
        if not checks:
            return Verdict(False, checks=[Check("tests", False, "No test ran.", found="no test")])
        planned = max(len(checks), sum(line.get("planned", 0) for line in report))
        failed = sum(not check.passed for check in checks)
        if not failed:
            return Verdict(True, checks=checks)
        count = ""
        if 1 < planned == len(checks):
            count = f"{failed} of {plural(planned, 'check')} failed.\n"
        return Verdict(False, (len(checks) - failed) / planned, count + list_failures(checks, most=3), checks)

    async def _run(self, solution: str) -> tuple[list[dict[str, Any]], Outcome]:
        """Run the tests on `solution` in the sandbox. Return the lines of the harness's report, and the outcome."""
        argv = [sys.executable, "-m", "_harness", self.sandbox.memory_limit, *self._tests]
        seal = secrets.token_hex(8)
        outcome = await self.sandbox.run(argv, {**self._files, "solution.py": solution, SEAL_FILE: seal})
        report = []
        for line in outcome.stdout.splitlines():
            with suppress(ValueError):  # a line that a limit cut short
                if line.startswith(seal):
                    report.append(json.loads(line.removeprefix(seal)))
        return report, outcome


def _check(line: dict[str, Any]) -> Check:
    facts = {name: line.get(name, "") for name in ("rule", "path", "found")}
    return Check(line["name"], line["passed"], line["feedback"], **facts)


def _require_tests(source: str, name: str) -> None:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{name} is not valid Python: line {error.lineno}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise InputError(f"{name} is not valid Python: it is nested too deeply") from None
    if not has_test_functions(tree) and not any(map(is_assertion, ast.walk(tree))):
        raise InputError(f"{name} holds no test; write test_ functions or assert statements")


def _read_files(files: Iterable[PathLike]) -> dict[str, str | bytes]:
    """Return the contents of `files` by their path in the sandbox. A folder comes with everything in it."""
    contents: dict[str, str | bytes] = {}
    for top in map(Path, files):
        try:
            if top.is_dir():
                paths = [path for path in top.rglob("*") if path.is_file()]
            else:
                paths = [top]
            for path in paths:
                contents[str(top.resolve().name / path.relative_to(top))] = path.read_bytes()
        except OSError as error:
            raise InputError(f"the file {error.filename} for the tests cannot be read: {error.strerror}") from None
    return contents
