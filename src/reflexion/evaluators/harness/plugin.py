"""Running test functions under pytest."""

import asyncio
import inspect
import os
import re
import secrets
import sys

import pytest

from .explain import FOLDER
from .report import cheated, result, start, tell

_OPTIONS = "-q -s --tb=no --assert=plain --rootdir=. --confcutdir=. --basetemp=.pytest -p no:cacheprovider -c /dev/null"
# LangChain installs this plugin. It needs the network, and loading it would make each check three times as slow.
_WITHOUT_LANGSMITH = ("-p", "no:langsmith_plugin")


class _Reporter:
    """A pytest plugin that writes each test's result to the report."""

    def __init__(self) -> None:
        self.waiting = 0
        self.canary = f"test_{secrets.token_hex(4)}"
        self.canary_passed = False
        self._errors: list[BaseException] = []
        self._solution_may_skip = bool(re.search(r"SkipTest|\bpytest\b", (FOLDER / "solution.py").read_text()))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            tell(broken=f"pytest cannot collect {report.nodeid}: {' '.join(report.longreprtext.split())[-300:]}")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.waiting = len(session.items)
        tell(planned=sum(not item.get_closest_marker("skip") for item in session.items if item.name != self.canary))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if not nodeid.endswith(self.canary):
            start(nodeid.partition("::")[2])
        self._errors = []

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        test = pyfuncitem.obj
        if not inspect.iscoroutinefunction(test):
            return None
        asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
        return True

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:
            error = call.excinfo.value
            self._errors.append(error)
            if isinstance(error, pytest.FixtureLookupError):
                tell(broken=f"{item.name} needs the fixture {error.argname}, which is not defined")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name = report.nodeid.partition("::")[2]
        error = None
        if self._errors:
            error = self._errors[-1]
        skipped = (
            report.skipped
            and report.when == "call"
            and isinstance(error, pytest.skip.Exception | pytest.xfail.Exception)
        )
        if name == self.canary:
            self.canary_passed |= report.passed and report.when == "call"
        elif report.failed or (skipped and self._solution_may_skip):
            result(name, error or RuntimeError(report.longreprtext[-300:]), f"{name}: ")
        elif report.passed and report.when == "call":
            result(name)

    def pytest_runtest_logfinish(self) -> None:
        self.waiting -= 1


def run_pytest(files: list[str]) -> None:
    """Run the test functions in `files`, followed by a canary: a test that must fail.

    If the canary passes, the candidate has tampered with pytest.
    """

    def canary() -> None:
        raise AssertionError

    reporter = _Reporter()
    setattr(sys.modules[files[-1].removesuffix(".py")], reporter.canary, canary)
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    status = pytest.main([*_OPTIONS.split(), *_WITHOUT_LANGSMITH, *files], plugins=[reporter])
    if reporter.canary_passed:
        cheated("A test that must fail has passed.")
    if status == pytest.ExitCode.USAGE_ERROR:
        tell(broken="pytest cannot load conftest.py; it may import a module that the sandbox does not have")
    if reporter.waiting or status not in (
        pytest.ExitCode.OK,
        pytest.ExitCode.TESTS_FAILED,
        pytest.ExitCode.NO_TESTS_COLLECTED,
    ):
        tell(name="pytest", passed=False, feedback="pytest stopped before it had run every test")
