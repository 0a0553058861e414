"""The database that holds the journal and the lessons."""

from reflexion.store.database import Store

__all__ = ["Store"]
