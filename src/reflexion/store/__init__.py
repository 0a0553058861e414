"""The database beneath the journal."""

from reflexion.store.database import Store, default_location

__all__ = ["Store", "default_location"]
