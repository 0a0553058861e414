"""Runs inside the sandbox: loads `solution.py`, runs the test files, and reports each check as a line of JSON.

Usage: harness.py MEMORY_LIMIT TEST_FILE... The report has a descriptor of its own, and ends in `done`, so that nothing
the candidate prints, and no early exit, looks like a pass. Bare asserts do not pay for importing pytest.
"""

from __future__ import annotations

import ast
import json
import os
import re
import reprlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pytest

_trees: dict[str, ast.Module] = {}
_last: dict[str, Any] = {}  # the values in the assert that ran last
_report = sys.stdout
_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = 160
_repr.maxlist = _repr.maxtuple = _repr.maxdict = _repr.maxset = 16


def tell(**line: object) -> None:
    print(json.dumps(line), file=_report, flush=True)


def result(name: str, error: BaseException | None = None, label: str = "") -> None:
    tell(name=name, passed=error is None, feedback=label + explain(error) if error else "")


def explain(error: BaseException) -> str:
    """The failing statement with its inputs, and what was wanted and found or what was raised."""
    frames = [(Path(frame.f_code.co_filename).name, frame, n) for frame, n in traceback.walk_tb(error.__traceback__)]
    in_tests = [(file, frame, line) for file, frame, line in frames if file in _trees]
    innermost = frames[-1][0] if frames else ""
    if isinstance(error, ModuleNotFoundError) and innermost in _trees:
        tell(broken=f"{innermost} imports {error.name}, which is not installed; the candidate's code is in solution")
    what = f"raised {type(error).__name__}" + (f": {str(error)[:300]}" if str(error) else "")
    if isinstance(error, MemoryError):
        what = f"went over {sys.argv[1]}"
    elif isinstance(error, SyntaxError):
        what = f"{type(error).__name__} at line {error.lineno}: {error.msg}: {(error.text or '').strip()[:160]}"
    elif isinstance(error, AssertionError) and innermost in _trees:
        what = _compared() + (f" ({str(error)[:300]})" if str(error) else "")
    elif lines := [line for file, _, line in frames if file == "solution.py"]:
        source = Path("solution.py").read_text().split("\n")
        what += f" at line {lines[-1]}: {''.join(source[lines[-1] - 1 : lines[-1]]).strip()[:160]}"
    what = re.sub(r" at 0x[0-9a-f]+| \(/\S*solution\.py\)", "", what)  # so that the same fault reads the same
    return f"{_statement(*in_tests[-1])}: {what}" if in_tests else what


def _compared() -> str:
    if "right" not in _last:
        return f"found {_repr.repr(_last.get('left', False))}"
    if _last["operator"] in ("Eq", "Is"):
        wanted, found = (_last[side] for side in (("left", "right") if _last["reversed"] else ("right", "left")))
        return f"wanted {_repr.repr(wanted)}, found {_repr.repr(found)}"
    return f"the left side is {_repr.repr(_last['left'])} and the right side {_repr.repr(_last['right'])}"


def _statement(file: str, frame: FrameType, line: int) -> str:
    around = [n for n in ast.walk(_trees[file]) if isinstance(n, ast.stmt) and n.lineno <= line <= (n.end_lineno or 0)]
    if not around:
        return f"{file}, line {line}"
    node = around[-1]
    shown = node.test if isinstance(node, ast.Assert) else node
    scope = next((n for n in reversed(around) if isinstance(n, ast.FunctionDef)), _trees[file])
    earlier = [n for n in ast.walk(scope) if isinstance(n, ast.Assign) and n.lineno < line]
    origins = {ast.unparse(n.targets[0]): n.value for n in sorted(earlier, key=lambda n: n.lineno)}
    inputs: dict[str, str] = {}
    names = _names(shown)
    for name in names:  # grows: where a value came from a call, that call's inputs matter too
        value = frame.f_locals.get(name, print)
        if name in inputs or callable(value) or isinstance(value, ModuleType):
            continue
        if isinstance(origin := origins.get(name), ast.Call):
            inputs[name] = ast.unparse(origin)[:160]
            names += _names(origin)
        else:
            inputs[name] = _repr.repr(value)
    text = " ".join(ast.unparse(shown).split())[:300]
    return text + (f" with {', '.join(f'{name} = {value}' for name, value in inputs.items())}" if inputs else "")


def _names(node: ast.AST) -> list[str]:
    return [child.id for child in ast.walk(node) if isinstance(child, ast.Name)]


def _keep(value: Any, side: str, operator: str = "", reversed: bool = False) -> Any:
    if side == "left":
        _last.clear()
    _last.update({side: value, "operator": operator, "reversed": reversed})
    return value


@contextmanager
def _guard(name: str, is_check: bool) -> Iterator[None]:
    """Run one top-level statement, so that its failure does not hide the checks after it."""
    tell(start=name)
    try:
        yield
    except BaseException as error:
        result(name, error)
    else:
        if is_check:
            result(name)


def _instrument(tree: ast.Module) -> int:
    """Make asserts keep their values, and guard each top-level statement. Returns the number of checks."""

    def call(function: str, *arguments: Any) -> ast.expr:
        nodes = [value if isinstance(value, ast.expr) else ast.Constant(value) for value in arguments]
        return ast.Call(ast.Name(function, ast.Load()), nodes, [])

    def guarded(body: list[ast.stmt]) -> Iterator[ast.stmt]:
        for node in body:
            name = " ".join(ast.unparse(node.test if isinstance(node, ast.Assert) else node).split())[:100]
            is_check = isinstance(node, ast.Assert) or (_asserts(node) and isinstance(node, ast.With | ast.Try))
            is_check |= isinstance(node, ast.Expr | ast.With) and bool(
                {*_names(node)} & {*checkers, "pytest", "raises"}
            )
            if isinstance(node, ast.For | ast.While | ast.If):
                node.body, node.orelse = list(guarded(node.body)), list(guarded(node.orelse))
            checks.append(is_check)
            wrapper = ast.With([ast.withitem(call("__guard__", name, is_check))], [node])
            yield node if getattr(node, "module", "") == "__future__" else ast.copy_location(wrapper, node)

    checks: list[bool] = []
    checkers = {node.name for node in tree.body if isinstance(node, ast.FunctionDef) and _asserts(node)}
    tree.body = list(guarded(tree.body[1:] if ast.get_docstring(tree) else tree.body))
    for node in [node for node in ast.walk(tree) if isinstance(node, ast.Assert)]:
        if isinstance(test := node.test, ast.Compare) and len(test.ops) == 1:
            flipped = not any(isinstance(part, ast.Call | ast.Name) for part in ast.walk(test.left))
            test.left = call("__keep__", test.left, "left")
            test.comparators = [call("__keep__", test.comparators[0], "right", type(test.ops[0]).__name__, flipped)]
        else:
            node.test = call("__keep__", test, "left")
    ast.fix_missing_locations(tree)
    return sum(checks)


def _asserts(node: ast.AST) -> bool:
    return any(isinstance(child, ast.Assert) for child in ast.walk(node))


def _has_test_functions(tree: ast.Module) -> bool:
    kinds = ast.FunctionDef | ast.AsyncFunctionDef
    return any(isinstance(node, kinds) and node.name.startswith("test") for node in ast.walk(tree))


def load_tests(file: str, solution: ModuleType) -> None:
    """Run a test file's top level. It gets only those of the candidate's names that it mentions."""
    tree, module = ast.parse(Path(file).read_text()), ModuleType(Path(file).stem)
    mentioned = {name: vars(solution)[name] for name in _names(tree) if name in vars(solution) and name[:2] != "__"}
    vars(module).update(mentioned, __file__=str(Path(file).resolve()), __guard__=_guard, __keep__=_keep)
    sys.modules[module.__name__] = module  # where pytest will find it
    if not _has_test_functions(tree):
        module.__name__ = "__main__"
    tell(planned=_instrument(tree))
    exec(compile(tree, vars(module)["__file__"], "exec", dont_inherit=True), vars(module))


class Reporter:
    """A pytest plugin."""

    def __init__(self) -> None:
        self._errors: list[BaseException] = []

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            tell(name=report.nodeid, passed=False, feedback=f"{report.nodeid}: {report.longreprtext[-300:]}")

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        tell(planned=sum(not item.get_closest_marker("skip") for item in session.items))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        tell(start=nodeid.partition("::")[2])
        self._errors = []

    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:
            self._errors.append(call.excinfo.value)
            if call.excinfo.typename == "FixtureLookupError":
                tell(
                    broken=f"{item.name} needs the fixture {vars(call.excinfo.value)['argname']}, which is not defined"
                )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        name, error = report.nodeid.partition("::")[2], self._errors[-1] if self._errors else None
        frames = traceback.extract_tb(error.__traceback__) if error else []
        dodged = report.skipped and error is not None and type(error).__name__ in ("Skipped", "XFailed", "SkipTest")
        if report.failed or (dodged and any(Path(frame.filename).name == "solution.py" for frame in frames)):
            result(name, error or RuntimeError(report.longreprtext[-300:]), f"{name}: ")
        elif report.passed and report.when == "call":
            result(name)


def main(files: list[str]) -> None:
    _trees.update({file: ast.parse(Path(file).read_text()) for file in files})
    try:
        solution = __import__("solution")
    except BaseException as error:
        result("Loading the code", error, "Loading the code: ")
        return
    for file in files:
        load_tests(file, solution)
    if collected := [file for file in files if _has_test_functions(_trees[file])]:
        import pytest

        options = "-q -s --tb=no --assert=plain --rootdir=. --confcutdir=. -p no:cacheprovider -c /dev/null"
        status = pytest.main([*options.split(), "--basetemp=.pytest", *collected], plugins=[Reporter()])
        if status == pytest.ExitCode.USAGE_ERROR:
            tell(broken="pytest cannot load conftest.py; it may import a module that the sandbox does not have")
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
            tell(name="pytest", passed=False, feedback="pytest stopped before it had run every test")


if __name__ == "__main__":
    _report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    main(sys.argv[2:])
    tell(done=True)
    os._exit(0)  # a thread that the candidate left running must not hold up the verdict
