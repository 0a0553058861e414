"""Ways of retrying, on the same tasks, each held against plain retry at equal spend."""

from reflexion.compare.report import Report
from reflexion.compare.running import Compare

__all__ = ["Compare", "Report"]
