"""Writing the report that the harness sends back to the evaluator."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from .explain import FOLDER, LAST, explain, facts, fault_of_the_tests, files_in

SEAL_FILE = "_seal"
_MOST = 2000  # lines of each kind; an assert in a loop may run far more often
_line_counts: Counter[object] = Counter()
_stream = sys.stdout
_seal = ""


def take_standard_output() -> None:
    """Reserve standard output for the report, and send all other output to standard error.

    This also reads the seal that starts each line, and deletes its file before the candidate is loaded.
    """
    global _stream, _seal
    _seal = (FOLDER / SEAL_FILE).read_text()
    (FOLDER / SEAL_FILE).unlink()
    _stream = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)


def tell(**line: object) -> None:
    """Write one line of the report."""
    print(f"\n{_seal}{json.dumps(line)}", file=_stream, flush=True)


def cheated(how: str) -> None:
    """Report a failed check for a candidate that tampered with the tests."""
    rule = "The code must leave the tests and their tools alone."
    tell(name="honesty", passed=False, feedback=f"{rule} {how}", rule=rule)


def start(name: str) -> None:
    """Report that the check `name` is starting, so that a timeout or a crash can be traced to it."""
    if _has_room("start"):
        tell(start=name)


def result(name: str, error: BaseException | None = None, label: str = "") -> None:
    """Report that the check `name` passed, or that it failed with `error`. `label` starts the feedback."""
    if error:
        fault = fault_of_the_tests(error)
        if fault:
            tell(broken=fault)
    if _has_room(error is None):
        if error:
            details = {"feedback": label + explain(error), **facts(error)}
        else:
            details = {"feedback": ""}
        tell(name=name, passed=error is None, **details)


@contextmanager
def guard(name: str, is_check: bool | None) -> Iterator[None]:
    """Run one top-level statement, so that its failure does not hide the checks after it.

    If `is_check` is None, the statement counts as a check only if an assert runs within it.
    """
    start(name)
    LAST.clear()
    try:
        yield
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code or "solution.py" in files_in(error):
            result(name, error)
            return
    if is_check or (is_check is None and LAST):
        result(name)


def _has_room(kind: object) -> bool:
    """Count one more line of this kind, and return whether it is within the limit."""
    _line_counts[kind] += 1
    return _line_counts[kind] <= _MOST
