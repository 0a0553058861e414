"""What a run has spent, and what it may spend."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from reflexion.core.errors import InputError
from reflexion.core.text import plural


@dataclass(frozen=True)
class Usage:
    """The tokens and cost of model calls.

    `cached_tokens` are part of `input_tokens`. `cost` is in US dollars, or None if it is unknown. `replayed` is the
    usage of replies that were reused and not paid for again; it is not included in the other fields.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    calls: int = 1
    replayed: Usage | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def with_replays(self) -> Usage:
        """The usage as it would be if nothing had been replayed."""
        if self.replayed:
            return replace(self, replayed=None) + self.replayed
        return self

    def as_replay(self) -> Usage:
        """Return this usage as a replay, for which nothing is paid."""
        return replace(NOTHING, replayed=self.with_replays)

    def __str__(self) -> str:
        text = plural(self.tokens, "token")
        if self.replayed and self.replayed.tokens:
            text += f" (and {self.replayed.tokens:,} replayed)"
        if self.cost:
            text += f", ${self.cost:.4f}"
        return text

    def __add__(self, other: Usage) -> Usage:
        cost = None
        if self.cost is not None and other.cost is not None:
            cost = self.cost + other.cost
        replayed = self.replayed or other.replayed
        if self.replayed and other.replayed:
            replayed = self.replayed + other.replayed
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            cost,
            self.calls + other.calls,
            replayed,
        )


NOTHING = Usage(cost=0.0, calls=0)


def usage_of(fields: Mapping[str, Any]) -> Usage:
    """Rebuild a `Usage` from its JSON form."""
    replayed = fields.get("replayed")
    return Usage(**{**fields, "replayed": replayed and usage_of(replayed)})


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Caps on one run or on a whole batch, over all roles. `money` is in US dollars.

    No model call starts once a cap is reached, so the last call may go over `tokens` or `money`. `seconds` also
    interrupts what is under way.
    """

    tokens: int | None = None
    money: float | None = None
    seconds: float | None = None
    calls: int | None = None

    def __post_init__(self) -> None:
        for name, cap in vars(self).items():
            if cap is not None and not (isinstance(cap, int | float) and cap > 0):
                raise InputError(f"a budget's {name} must be a number above 0, not {cap!r}")

    def reached(self, spent: Usage) -> str | None:
        """Describe the cap that `spent` has reached, or return None. `seconds` is not checked here."""
        if self.tokens is not None and spent.tokens >= self.tokens:
            return f"{spent.tokens:,} of {self.tokens:,} tokens are spent"
        if self.calls is not None and spent.calls >= self.calls:
            return f"{spent.calls:,} of {self.calls:,} model calls are made"
        if self.money is not None and (spent.cost or 0) >= self.money:
            return f"${spent.cost:.4g} of ${self.money:.4g} is spent"
        return None
