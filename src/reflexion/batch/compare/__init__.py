"""Ways of retrying, on the same tasks, each held against plain retry at equal spend."""

from reflexion.batch.compare.report import Report
from reflexion.batch.compare.running import Compare

__all__ = ["Compare", "Report"]
