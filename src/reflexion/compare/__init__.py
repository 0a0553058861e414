"""Comparing ways of retrying, called arms, with plain retry on the same tasks and at equal spend."""

from reflexion.compare.report import Report
from reflexion.compare.running import Compare

__all__ = ["Compare", "Report"]
