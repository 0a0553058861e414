"""Runs that continue later: after the answer is returned, after a restart, or after a person's feedback."""

from reflexion.background.queue import Background
from reflexion.background.resuming import wait_for_feedback

__all__ = ["Background", "wait_for_feedback"]
