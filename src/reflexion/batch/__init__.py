"""Running one loop on many tasks."""

from typing import TYPE_CHECKING

from reflexion.batch.runner import Batch, Summary
from reflexion.batch.task_file import read_tasks

__all__ = ["Batch", "Compare", "Report", "Summary", "read_tasks"]

# Comparisons are built on batches, so the names that are offered here too can only be imported on demand.
if TYPE_CHECKING:
    from reflexion.compare import Compare, Report
else:

    def __getattr__(name: str) -> object:
        if name in ("Compare", "Report"):
            from reflexion import compare

            return getattr(compare, name)
        raise AttributeError(f"module 'reflexion.batch' has no attribute {name!r}")
