"""What a comparison will cost, from the size of its prompts alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reflexion.compare.arms import LESSONS, RETRY
from reflexion.core.budget import NOTHING, Usage
from reflexion.core.text import plural
from reflexion.core.values import Task
from reflexion.evaluators import All
from reflexion.loop import Reflexion
from reflexion.models.protocol import quote
from reflexion.reflectors import Feedback, Panel, Retry

# Guesses, in tokens.
_REPLY = 250
_FEEDBACK = 80
_ADVICE = 70
_WORDING = 60
_SHOWN_LESSONS = 100
_TURN = 150


@dataclass(frozen=True)
class Estimate:
    """The cost of a comparison: `least` if every first attempt passes, and `most` if no attempt does.

    An outside agent's attempt counts as one call.
    """

    tasks: int
    least: Usage
    most: Usage

    def __str__(self) -> str:
        least = self.least
        most = self.most
        parts = [f"{least.calls:,} to {most.calls:,} calls"]
        if most.tokens:
            parts.append(f"about {_rounded(least.tokens):,} to {_rounded(most.tokens):,} tokens")
        if most.cost and least.cost is not None:
            parts.append(_dollars(least.cost, most.cost))
        elif most.cost is None:
            parts.append("at a price that is not known")
        return f"{plural(self.tasks, 'task')}: {', '.join(parts)}, from all passing at once to all failing."


def estimate(arms: Mapping[str, Reflexion], tasks: Sequence[Task]) -> Estimate:
    if not tasks:
        return Estimate(0, NOTHING, NOTHING)
    loop = next(iter(arms.values()))
    instructions = str(getattr(loop.actor, "instructions", ""))
    characters = sum(len(task.prompt) for task in tasks) // len(tasks) + len(instructions)
    prompt = characters // 4 + _WORDING // 2
    reply = min(getattr(loop.actor, "max_tokens", None) or _REPLY, _REPLY)

    limit = getattr(loop.actor, "turns", None) or getattr(loop.actor, "steps", None)
    most_turns = limit if isinstance(limit, int) else 1

    def attempt(extra: int, turns: int = most_turns) -> Usage:
        judges = loop.evaluator.evaluators if isinstance(loop.evaluator, All) else [loop.evaluator]
        judging = (_call(one, prompt + reply + _WORDING, _ADVICE) for one in judges if hasattr(one, "resolved"))
        acting = _call(loop.actor, prompt + extra + _TURN * (turns - 1) // 2, reply if turns == 1 else _ADVICE)
        return sum(judging, _times(acting, turns))

    def retries(name: str, arm: Reflexion) -> Usage:
        extra = 0
        own_first = NOTHING
        if name.endswith(LESSONS):  # such an arm cannot share its first attempt with the others
            extra = _SHOWN_LESSONS
            own_first = attempt(extra)
        if not isinstance(arm.reflector, Retry):
            extra += reply + _FEEDBACK + _ADVICE
        each = attempt(extra)
        if not isinstance(arm.reflector, Retry | Feedback) and getattr(arm.reflector, "resolved", None):
            reflection = _call(arm.reflector, prompt + reply + _FEEDBACK + _WORDING, _ADVICE)
            each += _times(reflection, 4 if isinstance(arm.reflector, Panel) else 1)
        return _times(each, arm.attempts - 1) + own_first

    first = attempt(0)
    later = [retries(name, arm) for name, arm in arms.items()]
    # Plain retry goes on until it has spent as much as the dearest arm.
    dearest = max(one.tokens for one in later)
    retries_needed = math.ceil(dearest / max(first.tokens, 1))
    matching = max(retries_needed - (arms[RETRY].attempts - 1), 0)
    most = sum(later, _times(first, 1 + matching))
    return Estimate(len(tasks), _times(attempt(0, turns=1), len(tasks)), _times(most, len(tasks)))


def _call(part: object, read: int, written: int) -> Usage:
    model = getattr(part, "resolved", None)
    if model is None:
        return Usage()
    usage = Usage(read, written)
    return replace(usage, cost=quote(model, usage))


def _times(usage: Usage, count: int) -> Usage:
    cost = None if usage.cost is None else usage.cost * count
    return Usage(usage.input_tokens * count, usage.output_tokens * count, 0, cost, usage.calls * count)


def _rounded(tokens: int) -> int:
    return int(float(f"{tokens:.2g}"))


def _dollars(least: float, most: float) -> str:
    if most < 10:
        return f"about ${least:.2g} to ${most:.2g}"
    return f"about ${least:,.2f} to ${most:,.0f}"
