"""How many tests a runner says it ran."""

import re

from reflexion.parsing.logs import counts

# The totals of pytest, Jest, Vitest and Cargo, all of which also count the tests that passed when none fails.
_SUMMARY = re.compile(r"^(?:=+ |\s*Tests:? +|test result: FAILED\. \d+ passed; )?\d+ failed(?:[,;]| \|| =|$)")
_NOT_COLLECTED = re.compile(r"(?m)during collection !+\n(?:=+ )?(?:\d+ \w+, )*\d+ errors?\b")
_UNITTEST = re.compile(r"(?m)^-{70}\nRan (\d{1,9}) tests?\n\n(?:OK|FAILED)(?:.*skipped=(\d{1,9}))?")
_NODE = re.compile(r"(?m)^[#\u2139] pass (\d{1,9})\n[#\u2139] fail (\d{1,9})$")


def ran(log: str) -> int:
    """Return how many tests the log says ran, which is the fewest that must pass later. An unknown runner gives 0."""
    summaries = [line for line in log.split("\n")[-50:] if _SUMMARY.search(line)]
    if summaries:
        return sum(counts(summaries[-1], "(?:passed|failed)"))
    # A module that fails to load is counted as a test but may hold none, so the total cannot be trusted.
    if _NOT_COLLECTED.search(log) or (_UNITTEST.search(log) and "_FailedTest" in log):
        return 1
    return _by_unittest(log) + sum(int(good) + int(bad) for good, bad in _NODE.findall(log))


def passed(log: str) -> int:
    """Return how many tests passed, from the log of a run in which none failed."""
    return sum(counts(log, "passed")) + _by_unittest(log) + sum(int(good) for good, _ in _NODE.findall(log))


def _by_unittest(log: str) -> int:
    return sum(int(total) - int(skipped or 0) for total, skipped in _UNITTEST.findall(log))
