"""What learning will cost, from the size of its prompts alone."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from reflexion.core.budget import Usage
from reflexion.learn.rows import TrainingRow
from reflexion.learn.rules import IN_ONE_CALL
from reflexion.loop import Reflexion
from reflexion.models.protocol import quote
from reflexion.settings.lessons import Policy

# Guesses, in tokens.
_REPLY = 100
_FRAME = 10
_WRITING = 250


def at_most(
    loop: Reflexion, rows: Sequence[TrainingRow], policy: Policy, *, bare: int, with_examples: int, writing: int
) -> Usage:
    """Estimate the usage of learning, not counting a judge.

    `bare` and `with_examples` are the numbers of the actor's calls without and with examples, and `writing` is the
    number of the writer's.
    """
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
