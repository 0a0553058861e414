"""A rule that has been proposed, and not yet screened."""

from dataclasses import dataclass

from reflexion.memory.lesson import Source
from reflexion.parsing.feedback.complaints import Complaint


@dataclass(frozen=True)
class DraftRule:
    """A proposed rule, before it is screened.

    `complaint` is the complaint that it answers, if known. `is_a_guess` marks a rule in a small model's own words.
    """

    text: str
    source: Source
    complaint: Complaint | None = None
    is_a_guess: bool = False
