"""Telling a useful reflection from one that only costs tokens."""

import re
from dataclasses import replace

from reflexion.core.templates import Draft
from reflexion.core.text import shorten, words
from reflexion.core.values import Trial
from reflexion.models import Model, Request
from reflexion.models.asking import ask
from reflexion.parsing.replies import sentences, substance, without_thinking

_SENTENCES = 3
_LONGEST = 700
_ANSWER = re.compile(
    r"```|~~~|^(?:(?:async )?def \w+\(|class \w+[:(]|import \w+$|from \S+ import |[{\[]\s*[\"{\[])", re.MULTILINE
)


async def ask_for_advice(model: Model, draft: Draft, settings: Request, trial: Trial) -> str | None:
    """Ask `model` for advice on `trial`, and return None if it gives nothing useful in two tries.

    On the second try, the slot `{rejected}` says what was wrong with the first reply.
    """
    flaw: str | None = None
    for _ in range(2):
        again = replace(draft, parts={**draft.parts, "rejected": flaw or ""})
        reply = await ask(model, again, replace(settings, enough=_enough))
        advice = _advice_in(reply.text)
        flaw = _flaw(advice, reply.text, trial)
        if not flaw:
            return advice
    return None


def _enough(reply: str) -> bool:
    """Whether more of this reply would only be thrown away."""
    reply = without_thinking(reply)
    return len(reply) > _LONGEST or bool(_ANSWER.search(reply)) or len(sentences(reply)) > _SENTENCES


def _advice_in(reply: str) -> str:
    """Return the first sentences of `reply`, up to where it starts to write the answer."""
    parts = sentences(_ANSWER.split(reply, maxsplit=1)[0])[:_SENTENCES]
    while parts and parts[-1].rstrip("*").endswith(":"):  # "Here is the corrected code:"
        parts.pop()
    return shorten(" ".join(parts), _LONGEST)


def _flaw(advice: str, reply: str, trial: Trial) -> str | None:
    """Return why `advice` is useless after `trial`, or None if it is useful."""
    if not reply.strip():
        return "it was empty"
    if not advice or words(advice) == words(trial.attempt.text):
        return "it gave an answer, not advice"
    said = substance(advice)
    if not said or (len(advice.split()) < 3 and sum(not letter.isascii() for letter in advice) < 6):
        return "it was too vague"
    if said <= substance(trial.verdict.feedback):
        return "it only repeated the feedback"
    return None
