"""Reading the findings in what a checker printed, where it keeps to a known format."""

from reflexion.core.values import Check
from reflexion.parsing.reports.junit import read_junit
from reflexion.parsing.reports.lines import read_lines
from reflexion.parsing.reports.sarif import read_sarif

__all__ = ["read_document", "read_lines", "read_report"]


def read_document(printed: str) -> list[Check]:
    """Return the checks in a SARIF or JUnit document, which may be surrounded by other output."""
    return read_sarif(printed) or read_junit(printed)


def read_report(printed: str) -> list[Check]:
    """Return the checks in a SARIF or JUnit document, or else those in `file:line:column` lines."""
    return read_document(printed) or read_lines(printed)
