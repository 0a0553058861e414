"""JUnit, the XML format of test runners."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reflexion.core.text import clip
from reflexion.core.values import Check
from reflexion.parsing.reports.lines import MOST, finding, read_lines

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_LONGEST = 1000  # characters of one failure


def read_junit(printed: str) -> list[Check]:
    """Return a check for each test that ran, or nothing if `printed` has no complete JUnit document."""
    # Starting at the root element leaves out any declaration of entities.
    start = printed.find("<testsuite")
    closing = printed.rfind("</testsuite")
    if start < 0 or closing < start:
        return []
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(printed[start : printed.find(">", closing) + 1])
    except (ElementTree.ParseError, ValueError):
        return []
    checks = []
    for suite in root.iter("testsuite"):
        for case in suite.findall("testcase"):
            checks += _checks(case, suite)
    return checks[:MOST]


def _checks(case: Element, suite: Element) -> list[Check]:
    """Return the checks for one test case: none if it was skipped, and several if it holds a tool's whole report."""
    name = case.get("name", "")
    path = case.get("file") or case.get("classname", "")
    faults = case.findall("failure") + case.findall("error")
    if not faults:
        if case.find("skipped") is not None:
            return []
        return [Check(name, True, path=path)]
    message = faults[0].get("message", "").strip()
    details = (faults[0].text or "").strip()
    if "column" in case.attrib:  # a linter's finding, whose rule ends its name
        position = [case.get("line", ""), case.get("column", "")]
        return [finding(suite.get("name", path), position, name.rpartition(".")[2], message)]
    within = read_lines(details)  # a type checker puts its whole report into one test
    if any(check.rule for check in within):
        return within
    return [Check(name, False, clip(f"{name}: {message or details}", _LONGEST), path=path)]
