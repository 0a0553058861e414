"""Keeping secrets out of examples."""

import re

from reflexion.core.text import clip, encodable
from reflexion.core.values import Example
from reflexion.redact import Redactor, is_private

LONGEST = 20_000  # characters of an example's task, and of its answer
_TELLING = re.compile(r"[^\W_]{4,}")


def safe_example(prompt: str, answer: str, redact: Redactor) -> Example | None:
    """Return the example with its task redacted, or None if it cannot be kept.

    That is so if it is empty or too long, or if its answer holds a redaction mark or may reveal a secret.
    """
    prompt = encodable(prompt).strip()
    answer = encodable(answer).strip()
    if not prompt or not answer or len(answer) > LONGEST or is_private(answer, redact):
        return None
    redacted = redact(prompt)
    if redacted != prompt:
        # An answer may hold a part of what was masked, or hold it in a form that no pattern knows.
        masked = set(_TELLING.findall(prompt.casefold())) - set(_TELLING.findall(redacted.casefold()))
        if any(word in answer.casefold() for word in masked):
            return None
    return Example(clip(redacted, LONGEST), answer)
