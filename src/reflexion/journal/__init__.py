"""The record of runs."""

from reflexion.journal.journal import Journal
from reflexion.journal.listing import RunSummary

__all__ = ["Journal", "RunSummary"]
