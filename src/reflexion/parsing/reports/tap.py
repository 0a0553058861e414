"""Test results in the Test Anything Protocol (TAP), which `node --test`, bats and others print."""

import re
import textwrap
from collections.abc import Iterator

from reflexion.core.text import clip, shorten
from reflexion.core.values import Check
from reflexion.parsing.reports.lines import MOST

_LONGEST_MESSAGE = 1000
# A result or the title above it. The details of a result are indented below it, between --- and ...
_ENTRY = re.compile(
    r"^(?P<indent> *)(?:# Subtest: (?P<title>.*)|(?P<result>(?:not )?ok) (?P<number>\d+)\b(?: -)? ?(?P<name>.*))\n"
    r"(?:(?P=indent) +---\n(?P<details>(?:(?:(?P=indent) .*)?\n)*?)(?P=indent) +\.\.\.\n)?",
    re.MULTILINE,
)
_EXCUSED = re.compile(r"(?<!\\)# *(?:todo|skip)", re.IGNORECASE)
_TIMING = re.compile(r" # time=.*")
_BOOKKEEPING = re.compile(r"(?:duration_ms|failureType|type|code|operator|signal): ")
_PLAN = re.compile(r" *1\.\.\d+|TAP version \d+")


def read_tap(printed: str) -> tuple[list[Check], str]:
    """Return a check for each test, and the log with each failure's message in place of the protocol's lines.

    A test is named after itself and its suites. Its number is no part of that, since it changes when a test is added.
    """
    log = printed.replace("\r\n", "\n") + "\n"
    checks = []
    kept = []
    position = 0
    for entry, check in _entries(log):
        kept += _without_plans(log[position : entry.start()])
        position = entry.end()
        if check:
            checks.append(check)
        if check and not check.passed:
            kept.append(check.feedback)
    if not position:
        return [], printed
    kept += _without_plans(log[position:])
    return checks[:MOST], "\n".join(kept)


def _entries(log: str) -> Iterator[tuple[re.Match[str], Check | None]]:
    """Yield each entry with its check. A title has none, and nor has a suite that fails because a test in it does."""
    titles: dict[int, str] = {}  # by their indentation
    depth_of_a_failure = -1  # since the last result further out
    for entry in _ENTRY.finditer(log):
        depth = len(entry["indent"])
        titles = {outer: title for outer, title in titles.items() if outer < depth}
        if entry["title"] is not None:
            titles[depth] = entry["title"]
            yield entry, None
            continue
        check = _check(entry, list(titles.values()))
        only_sums_up = not check.passed and depth_of_a_failure > depth
        if not check.passed or depth < depth_of_a_failure:
            depth_of_a_failure = -1 if check.passed else depth
        yield entry, None if only_sums_up else check


def _check(entry: re.Match[str], suites: list[str]) -> Check:
    own_name = _TIMING.sub("", entry["name"]).strip() or f"test {entry['number']}"
    name = shorten(" > ".join([*suites, own_name]), 200)
    if entry["result"] == "ok" or _EXCUSED.search(own_name):
        return Check(name, True)
    details = textwrap.dedent(entry["details"] or "").splitlines()
    telling = [f"  {line.removesuffix(' |-')}" for line in details if line.strip() and not _BOOKKEEPING.match(line)]
    message = "\n".join([f"not ok {entry['number']} - {name}", *telling])
    return Check(name, False, clip(message, _LONGEST_MESSAGE))


def _without_plans(text: str) -> list[str]:
    return [line for line in text.splitlines() if not _PLAN.fullmatch(line)]
