"""Running the repository's check, and telling the agent's faults from those that were there before its turn."""

import hashlib
import os
import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from reflexion.core import secrets
from reflexion.core.threads import wait_for
from reflexion.core.values import Check, Verdict
from reflexion.hooks.options import HookOptions
from reflexion.hooks.trees import Trees
from reflexion.parsing.logs import tells_of_no_fault, verdict_of
from reflexion.sandbox.shell import ShellCommand

_Fault = TypeVar("_Fault", Check, str)


class _Marks(NamedTuple):
    """Two digests of a fault. `loose` stays when lines move or counts change, and `close` tells like faults apart."""

    close: str
    loose: str


def run_check(options: HookOptions, folder: Path, env: Mapping[str, str] = os.environ) -> Verdict:
    """Run the check in `folder`. Its output is given with paths that start from there."""
    safe = secrets.for_a_check(env, ()) | {"NO_COLOR": "1"}
    command = options.check.replace("{}", "{{}}")  # there is no file with an answer to put in its place
    shell = ShellCommand(command, "the check command", options.check_timeout, folder, safe)
    outcome = wait_for(shell.run_on("", "output.txt"))
    if outcome.status in (126, 127):
        wait_for(shell.require_startable())
    printed = "\n".join(filter(None, (outcome.stdout.strip(), outcome.stderr.strip())))
    printed = printed.replace(f"{folder}{os.sep}", "").replace(str(folder), ".")
    return verdict_of(outcome.status, secrets.masked(printed), outcome.limit)


def check_without(options: HookOptions, root: Path, trees: Trees, old_tree: str, names: Sequence[str]) -> Verdict:
    """Run the check on a copy of the project in which the files `names` are as they were in `old_tree`."""
    from reflexion.repair.workspace import Workspace

    with tempfile.TemporaryDirectory(prefix="reflexion-", ignore_cleanup_errors=True) as scratch:
        workspace = Workspace(root, Path(scratch).resolve())
        trees.restore(old_tree, names, workspace.copy)
        return run_check(options, workspace.cwd, workspace.environment())


def faults_in(verdict: Verdict) -> list[str]:
    """Return the marks of each failed check and each other line of output."""
    if verdict.passed:
        return []
    marks = [*map(_marks_of_check, verdict.failed_checks), *(marks for _, marks in _lines(verdict))]
    return [mark for pair in marks for mark in pair]


def without_old_faults(verdict: Verdict, old_faults: Sequence[str]) -> Verdict:
    """Return the verdict on what is new. If nothing is, the agent has passed."""
    if verdict.passed or not old_faults:
        return verdict
    failed = verdict.failed_checks
    new_checks = _new_among([(check, _marks_of_check(check)) for check in failed], old_faults)
    new_lines = _new_among(_lines(verdict), old_faults)
    if not new_checks and (failed or not new_lines):
        return Verdict(True, feedback="Nothing fails but what failed before this turn.")
    feedback = "\n".join([*map(_as_text, new_checks), *new_lines])
    if new_checks and all(check.rule for check in new_checks):
        feedback = "\n".join(f"{check.name}: {check.rule} {check.message}" for check in new_checks)
    return Verdict(False, verdict.score, feedback, new_checks)


def _new_among(faults: Sequence[tuple[_Fault, _Marks]], old_faults: Sequence[str]) -> list[_Fault]:
    """Each old fault excuses one of today's: the very same if that is still there, and else the first like it."""
    old = Counter(old_faults)
    changed = []
    for fault, marks in faults:
        if _take(old, marks.close):
            _take(old, marks.loose)
        else:
            changed.append((fault, marks))
    return [fault for fault, marks in changed if not _take(old, marks.loose)]


def _take(marks: Counter[str], mark: str) -> bool:
    marks[mark] -= 1
    return marks[mark] >= 0


def _as_text(check: Check) -> str:
    if check.name in check.message.partition("\n")[0]:
        return check.message
    return f"{check.name}: {check.message}"


def _lines(verdict: Verdict) -> list[tuple[str, _Marks]]:
    """Return the lines that may tell of a fault, but for those that a failed check holds."""
    held = {line for check in verdict.failed_checks for line in check.message.splitlines()}
    found = []
    heading = ""  # the last line that was not indented
    for line in verdict.feedback.splitlines():
        if line[:1].strip():
            heading = _without_numbers(line)
        has_words = re.search(r"[^\W\d_]", line)
        is_a_detail = line[:1].isspace() and re.search(r"\d.*[=<>].*\d", line)  # such as 1 !== 2
        if (has_words or is_a_detail) and line not in held and not tells_of_no_fault(line):
            found.append((line, _Marks(_digest(f"{heading}\n{line}"), _digest(_without_numbers(line)))))
    return found


def _marks_of_check(check: Check) -> _Marks:
    message = _without_numbers(check.message)
    close = _digest(f"check {check.name}\n{message}")
    if check.path:  # its name is its position
        return _Marks(close, _digest(f"{check.path} {check.rule} {message}"))
    return _Marks(close, _digest(f"test {check.name}"))


def _without_numbers(text: str) -> str:
    """Positions, times and counts stand alone. The digits of a name such as test_2 stay."""
    return " ".join(re.sub(r"0x[0-9a-f]+|(?<![\w/])\d[\d.]*", "0", text).split())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
