"""One loop over many tasks, and several ways of retrying over the same tasks."""

from reflexion.batch.compare import Compare, Report
from reflexion.batch.runner import Batch, Summary
from reflexion.batch.task_file import read_tasks

__all__ = ["Batch", "Compare", "Report", "Summary", "read_tasks"]
