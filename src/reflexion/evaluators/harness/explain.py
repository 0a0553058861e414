"""Describing a failed test: the statement, its inputs, and what was wanted and found or what was raised."""

import ast
import re
import reprlib
import sys
import traceback
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

FOLDER = Path.cwd()
TREES: dict[str, ast.Module] = {}  # the test files as written
LAST: dict[str, Any] = {}  # the values in the assert that ran last

_repr = reprlib.Repr()
_repr.maxstring = _repr.maxother = 160
_repr.maxlist = _repr.maxtuple = _repr.maxdict = _repr.maxset = 16
_show = _repr.repr


def keep(value: Any, side: str, operator: str = "", flipped: bool = False) -> Any:
    """Save one side of an assert in `LAST`, and return it. `flipped` means that the expected value is on the left."""
    if side == "left":
        LAST.clear()
    LAST.update({side: value, "operator": operator, "flipped": flipped})
    return value


def files_in(error: BaseException) -> list[str]:
    """Return the names of the files in the traceback of `error`."""
    return [file for file, _, _ in _frames(error)]


def fault_of_the_tests(error: BaseException) -> str | None:
    """Return what is wrong with the tests themselves if no candidate could have prevented `error`, or else None."""
    files = files_in(error)
    if "solution.py" in files or not files:
        return None
    if isinstance(error, ModuleNotFoundError) and files[-1] in TREES:
        return f"{files[-1]} imports {error.name}, which is not installed; the candidate's code is in solution"
    if isinstance(error, FileNotFoundError):
        return f"they open {Path(str(error.filename)).name}; name it under test_files in a job, or in files="
    if isinstance(error, NameError) and files[-1] == "conftest.py":
        return f"conftest.py does not define {error.name}; import the candidate's names from solution there"
    if type(error).__name__ == "Skipped" and "report.py" in files:
        return f"they are skipped: {error}"
    return None


def explain(error: BaseException) -> str:
    """Describe `error` in one message, with the test statement that led to it."""
    frames = _frames(error)
    in_tests = [(file, frame, line) for file, frame, line in frames if file in TREES]
    message = str(error)[:300]
    what = f"raised {type(error).__name__}"
    if message:
        what += f": {message}"
    solution_lines = [line for file, _, line in frames if file == "solution.py"]
    if isinstance(error, MemoryError):
        what = f"went over {sys.argv[1]}"
    elif isinstance(error, SyntaxError):
        what = f"{type(error).__name__} at line {error.lineno}: {error.msg}: {(error.text or '').strip()[:160]}"
    elif isinstance(error, AssertionError) and frames and frames[-1][0] in TREES:
        what = _compared()
        if message:
            what += f" ({message})"
    elif solution_lines:
        number = solution_lines[-1]
        source = (FOLDER / "solution.py").read_text().split("\n")
        code = "".join(source[number - 1 : number]).strip()
        what += f" at line {number}: {code[:160]}"
    what = re.sub(r" at 0x[0-9a-f]+", "", what).replace(f"{FOLDER}/", "")  # so that the same fault reads the same
    if in_tests:
        return f"{_statement(*in_tests[-1])}: {what}"
    return what


def facts(error: BaseException) -> dict[str, str]:
    """Return the `path`, `found` and `rule` of the failed check.

    `path` is the test file, `found` is what the candidate gave, and `rule` is the assert's message if that is a
    literal.
    """
    in_tests = [(file, line) for file, _, line in _frames(error) if file in TREES]
    details = {"path": in_tests[-1][0] if in_tests else "", "found": type(error).__name__}
    if in_tests and isinstance(error, AssertionError):
        details["found"] = _show(LAST.get("right" if LAST.get("flipped") else "left", False))
        for node in ast.walk(TREES[details["path"]]):
            if isinstance(node, ast.Assert) and isinstance(node.msg, ast.Constant) and node.msg.value == str(error):
                details["rule"] = str(error)[:1000]
    return details


def _frames(error: BaseException) -> list[tuple[str, FrameType, int]]:
    return [(Path(frame.f_code.co_filename).name, frame, n) for frame, n in traceback.walk_tb(error.__traceback__)]


def _compared() -> str:
    """Describe the values in the assert that ran last."""
    if "right" not in LAST:
        return f"found {_show(LAST.get('left', False))}"
    if LAST["operator"] not in ("Eq", "Is"):
        return f"the left side is {_show(LAST['left'])} and the right side {_show(LAST['right'])}"
    if LAST["flipped"]:
        wanted = LAST["left"]
        found = LAST["right"]
    else:
        wanted = LAST["right"]
        found = LAST["left"]
    text = f"wanted {_show(wanted)}, found {_show(found)}"
    if "..." in text and type(wanted) is type(found) and isinstance(wanted, list | tuple | str):
        size = 20 if isinstance(wanted, str) else 1
        at = next((n for n in range(len(wanted)) if wanted[n : n + 1] != found[n : n + 1]), len(wanted))
        text += f"; from index {at}, wanted {_show(wanted[at : at + size])} and found {_show(found[at : at + size])}"
    return text


def _statement(file: str, frame: FrameType, line: int) -> str:
    """Return the test statement at `line`, with the values of the variables that it uses."""
    around = [n for n in ast.walk(TREES[file]) if isinstance(n, ast.stmt) and n.lineno <= line <= (n.end_lineno or 0)]
    if not around:
        return f"{file}, line {line}"
    shown = around[-1].test if isinstance(around[-1], ast.Assert) else around[-1]
    scope = next((n for n in reversed(around) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)), TREES[file])
    earlier = [n for n in ast.walk(scope) if isinstance(n, ast.Assign) and n.lineno < line]
    origins = {ast.unparse(n.targets[0]): n.value for n in sorted(earlier, key=lambda n: n.lineno)}
    inputs: dict[str, str] = {}
    names = _names(shown)
    for name in names:  # the list grows, because the inputs of a call that made a value matter too
        value = frame.f_locals.get(name, print)
        if name in inputs or callable(value) or isinstance(value, ModuleType):
            continue
        # A list or dict is shown as written, since the candidate may have changed it.
        origin = origins.get(name)
        if isinstance(origin, ast.Call | ast.List | ast.Dict | ast.Set):
            inputs[name] = ast.unparse(origin)[:160]
            names += _names(origin)
        else:
            inputs[name] = _show(value)
    text = " ".join(ast.unparse(shown).split())[:300]
    if inputs:
        text += " with " + ", ".join(f"{name} = {value}" for name, value in inputs.items())
    return text


def _names(node: ast.AST) -> list[str]:
    return [child.id for child in ast.walk(node) if isinstance(child, ast.Name)]
