"""Running the repository's check, and telling the agent's faults from those that were there before its turn."""

import hashlib
import os
import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from reflexion.core import secrets
from reflexion.core.threads import wait_for
from reflexion.core.values import Check, Verdict
from reflexion.hooks.options import HookOptions
from reflexion.hooks.trees import Trees
from reflexion.parsing.logs import verdict_of
from reflexion.sandbox.shell import ShellCommand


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
    """Return a mark for each fault and each line of output. It stays the same when lines move or counts change."""
    if verdict.passed:
        return []
    return [*map(_mark_of_check, _failed(verdict)), *map(_mark_of_line, _lines(verdict))]


def without_old_faults(verdict: Verdict, old_faults: Sequence[str]) -> Verdict:
    """Return the verdict on what is new. If nothing is, the agent has passed."""
    if verdict.passed or not old_faults:
        return verdict
    old = Counter(old_faults)
    failed = _failed(verdict)
    new_checks = [check for check in failed if not _take(old, _mark_of_check(check))]
    new_lines = [line for line in _lines(verdict) if not _take(old, _mark_of_line(line))]
    if not new_checks and (failed or not new_lines):
        return Verdict(True, feedback="Nothing fails but what failed before this turn.")
    feedback = "\n".join(new_lines)
    if new_checks and all(check.rule for check in new_checks):
        feedback = "\n".join(f"{check.name}: {check.rule} {check.message}" for check in new_checks)
    elif new_checks:
        feedback = "\n".join([*(f"{check.name}: {check.message}" for check in new_checks), feedback])
    return Verdict(False, verdict.score, feedback, new_checks)


def _take(marks: Counter[str], mark: str) -> bool:
    marks[mark] -= 1
    return marks[mark] >= 0


def _failed(verdict: Verdict) -> list[Check]:
    return [check for check in verdict.checks if not check.passed]


def _lines(verdict: Verdict) -> list[str]:
    return [line for line in verdict.feedback.splitlines() if re.search(r"[^\W\d_]", line)]


def _mark_of_check(check: Check) -> str:
    if check.path:  # its name is its position
        return _digest(f"{check.path} {check.rule} {_without_numbers(check.message)}")
    return _digest(f"test {check.name}")


def _mark_of_line(line: str) -> str:
    return _digest(_without_numbers(line))


def _without_numbers(text: str) -> str:
    """Positions, times and counts stand alone. The digits of a name such as test_2 stay."""
    return " ".join(re.sub(r"0x[0-9a-f]+|(?<![\w/])\d[\d.]*", "0", text).split())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
