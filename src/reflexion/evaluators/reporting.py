"""Feedback from a list of checks."""

from collections.abc import Iterable

from reflexion.core.values import Check


def list_failures(checks: Iterable[Check], most: int = 8) -> str:
    """Return the distinct messages of the first `most` failed checks. More would cost tokens and add little."""
    lines = list(dict.fromkeys(check.message for check in checks if not check.passed))
    shown = lines[:most]
    if len(lines) > most:
        shown.append(f"... and {len(lines) - most} more.")
    return "\n".join(shown)
