"""A rule that has been proposed, and not yet screened."""

from dataclasses import dataclass

from reflexion.memory.extract.complaints import Complaint
from reflexion.memory.lesson import Source


@dataclass(frozen=True)
class DraftRule:
    """`complaint` is the one that it answers, if that is known. A guess is in a small model's own words."""

    text: str
    source: Source
    complaint: Complaint | None = None
    is_a_guess: bool = False
