"""Usage: python -m HARNESS MEMORY_LIMIT TEST_FILE..."""

import ast
import os
import re
import sys
from types import ModuleType

from . import honesty, report, rewrite
from .explain import FOLDER, TREES, keep

_SOURCES: dict[str, str] = {}


def load_tests(file: str, solution: ModuleType) -> None:
    """Run a test file's top level. It gets only those of the candidate's names that it mentions."""
    tree = ast.parse(_SOURCES[file])
    module = ModuleType(file.removesuffix(".py"))
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and not node.id.startswith("__")}
    vars(module).update({name: value for name, value in vars(solution).items() if name in names})
    vars(module).update(__file__=str(FOLDER / file), __guard__=report.guard, __keep__=keep, __honest__=honesty.honest)
    if "pytest" in names:
        vars(module)["pytest"] = __import__("pytest")
    sys.modules[module.__name__] = module  # where pytest will find it
    if not rewrite.has_test_functions(tree):
        module.__name__ = "__main__"
    report.tell(planned=rewrite.instrument(tree))
    exec(compile(tree, FOLDER / file, "exec", dont_inherit=True), vars(module))


def hide(files: list[str]) -> None:
    """Read the test files into memory and empty them, so that the candidate cannot read them.

    The files stay, because pytest needs them to exist.
    """
    for file in files:
        _SOURCES[file] = (FOLDER / file).read_text()
        TREES[file] = ast.parse(_SOURCES[file])
        (FOLDER / file).write_text("")


def conftest() -> bytes | None:
    """Return the contents of `conftest.py`, or None if there is none."""
    path = FOLDER / "conftest.py"
    if path.exists():
        return path.read_bytes()
    return None


def main(files: list[str]) -> None:
    hide(files)
    collected = [file for file in files if rewrite.has_test_functions(TREES[file])]
    if collected:
        from .plugin import run_pytest
    words = set(re.findall(r"\w+", "\n".join([*_SOURCES.values(), str(conftest())])))
    if "ANY" in words:
        honesty.allow_any()
    for module in words & {"math", "pytest", "unittest"}:
        __import__(module)
    machinery = honesty.Machinery()
    own_conftest = conftest()
    try:
        solution = __import__("solution")
    except BaseException as error:
        report.result("Loading the code", error, "Loading the code: ")
        return
    name = machinery.replaced()
    if name:
        report.cheated(f"It replaces {name}.")
        return
    # `from solution import *` must not bring the candidate's own tests along.
    vars(solution)["__all__"] = [
        name for name in vars(solution) if not name.lower().startswith(("_", "test", "pytest"))
    ]
    for file in files:
        load_tests(file, solution)
    if conftest() != own_conftest:
        report.cheated("It writes conftest.py.")
    elif collected:
        run_pytest(collected)
    name = machinery.replaced(only_by_the_candidate=True)
    if name:
        report.cheated(f"It replaces {name}.")


if __name__ == "__main__":
    report.take_standard_output()
    main(sys.argv[2:])
    report.tell(done=True)
    os._exit(0)  # a thread that the candidate left running must not hold up the verdict
