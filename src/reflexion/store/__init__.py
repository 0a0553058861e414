"""The database beneath the journal and the lessons."""

from reflexion.store.database import Store

__all__ = ["Store"]
