"""The record of runs."""

from reflexion.journal.journal import Journal, RunSummary

__all__ = ["Journal", "RunSummary"]
