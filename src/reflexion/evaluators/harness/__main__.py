"""Usage: python -m HARNESS MEMORY_LIMIT TEST_FILE..."""

import ast
import os
import sys
from types import ModuleType

from . import report, rewrite
from .explain import FOLDER, TREES, keep


def load_tests(file: str, solution: ModuleType) -> None:
    """Run a test file's top level. It gets only those of the candidate's names that it mentions."""
    tree, module = ast.parse((FOLDER / file).read_text()), ModuleType(file.removesuffix(".py"))
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and not node.id.startswith("__")}
    vars(module).update({name: value for name, value in vars(solution).items() if name in names})
    vars(module).update(__file__=str(FOLDER / file), __guard__=report.guard, __keep__=keep)
    if "pytest" in names:
        vars(module)["pytest"] = __import__("pytest")
    sys.modules[module.__name__] = module  # where pytest will find it
    if not rewrite.has_test_functions(tree):
        module.__name__ = "__main__"
    report.tell(planned=rewrite.instrument(tree))
    exec(compile(tree, FOLDER / file, "exec", dont_inherit=True), vars(module))


def main(files: list[str]) -> None:
    TREES.update({file: ast.parse((FOLDER / file).read_text()) for file in files})
    try:
        solution = __import__("solution")
    except BaseException as error:
        report.result("Loading the code", error, "Loading the code: ")
        return
    # `from solution import *` must not bring the candidate's own tests along.
    vars(solution)["__all__"] = [
        name for name in vars(solution) if not name.lower().startswith(("_", "test", "pytest"))
    ]
    for file in files:
        load_tests(file, solution)
    if collected := [file for file in files if rewrite.has_test_functions(TREES[file])]:
        from .plugin import run_pytest

        run_pytest(collected)


if __name__ == "__main__":
    report.take_standard_output()
    main(sys.argv[2:])
    report.tell(done=True)
    os._exit(0)  # a thread that the candidate left running must not hold up the verdict
