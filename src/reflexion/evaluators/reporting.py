"""Feedback from a list of checks."""

from collections.abc import Iterable

from reflexion.core.values import Check


def list_failures(checks: Iterable[Check], most: int = 8) -> str:
    """What the first failing checks say, each once. More would cost tokens and add little."""
    lines = list(dict.fromkeys(check.message for check in checks if not check.passed))
    return "\n".join(lines[:most] + ([f"... and {len(lines) - most} more."] if len(lines) > most else []))
