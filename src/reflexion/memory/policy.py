"""The settings of a lesson store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from reflexion.core.errors import InputError, did_you_mean, require_count


@dataclass(frozen=True, kw_only=True)
class Policy:
    mode: Literal["similar", "recent"] = "similar"
    """`recent` shows the user's last `k` lessons to every task, and withholds none."""
    k: int | None = None
    """The most lessons in one prompt: by default all of its kind of work, and others up to 5; 10 for `recent`."""
    tokens: int = 300
    """The most tokens that similar lessons may take together."""
    examples: int = 5
    """The most examples in one prompt. With 0, none are shown or kept."""
    example_tokens: int = 1200
    """The most tokens that they may take together."""
    match: Sequence[str] = ()
    """What a lesson must share with the task: `"tags"`, or keys of its metadata."""
    withhold: bool = True
    seed: int = 0
    approval: bool = False
    """Whether a lesson that a run taught waits for a person."""
    ttl_days: float | None = None
    half_life_days: float = 30
    stale_days: float | None = 180
    cap: int | None = None
    """The most active lessons in one scope."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Policy":
        known = [field.name for field in fields(cls)]
        unknown = options.keys() - known
        if unknown:
            raise InputError(f'Lessons has no option "{min(unknown)}"{did_you_mean(min(unknown), known)}')
        return cls(**options)

    def __post_init__(self) -> None:
        if self.mode not in ("similar", "recent"):
            raise InputError(f'mode must be "similar" or "recent", not {self.mode!r}')
        for name in ("k", "tokens", "example_tokens", "ttl_days", "half_life_days", "stale_days", "cap"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise InputError(f"{name} must be above 0, not {value!r}")
        require_count("examples", self.examples, least=0)
        if isinstance(self.match, str):
            object.__setattr__(self, "match", (self.match,))
