"""What learning will cost, from the size of its prompts alone."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from reflexion.core.budget import Usage
from reflexion.learn.rows import TrainingRow
from reflexion.learn.rules import IN_ONE_CALL
from reflexion.loop import Reflexion
from reflexion.memory.policy import Policy
from reflexion.models.protocol import quote

_REPLY, _FRAME, _WRITING = 100, 10, 250  # tokens, guessed


def at_most(
    loop: Reflexion, rows: Sequence[TrainingRow], policy: Policy, *, bare: int, with_examples: int, writing: int
) -> Usage:
    """For so many calls of the actor without examples and with them, and of the writer. A judge's come on top."""
    task = _mean_tokens([row.task.prompt for row in rows]) + _FRAME
    reply = _mean_tokens([row.answer for row in rows if row.answer]) or _REPLY
    instructions = _mean_tokens([getattr(loop.actor, "instructions", "")])
    examples = min(policy.examples * (task + reply), policy.example_tokens)
    calls = bare + with_examples + writing
    read = calls * (instructions + task) + with_examples * examples + writing * (IN_ONE_CALL * task + _WRITING)
    usage = Usage(round(read), round(calls * reply), calls=calls)
    model = getattr(loop.actor, "resolved", None)
    return replace(usage, cost=quote(model, usage) if model else None)


def _mean_tokens(texts: Sequence[str]) -> float:
    if texts:
        return fmean(len(text.encode(errors="replace")) for text in texts) / 3.5
    return 0.0
