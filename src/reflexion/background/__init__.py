"""Runs that go on later: after the answer is out, after a restart, or after a person has had their say."""

from reflexion.background.queue import Background
from reflexion.background.resuming import wait_for_feedback

__all__ = ["Background", "wait_for_feedback"]
