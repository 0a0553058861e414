"""Reflection at no cost."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.core.stop import advise
from reflexion.core.values import Reflection, Trial


@dataclass(frozen=True)
class Feedback:
    """Passes on the evaluator's own words, with no model call. Where it gave none, this is a plain retry."""

    async def __call__(self, trials: Sequence[Trial]) -> Reflection | None:
        feedback = trials[-1].verdict.feedback
        if not feedback.strip():
            return None
        return advise(feedback, trials, "feedback")
