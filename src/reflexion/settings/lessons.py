"""The settings of a lesson store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from reflexion.core.errors import InputError, did_you_mean, require_count
from reflexion.settings.about import About


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The options of `Lessons`, which are also the `[lessons]` table of a job file."""

    mode: Annotated[
        Literal["similar", "recent"], About('Or "recent": the user\'s last lessons, always shown.', '"similar"')
    ] = "similar"
    k: Annotated[
        int | None, About("The most lessons in one prompt; by default, all of its kind of work that fit.", "5")
    ] = None
    tokens: Annotated[int, About("The most tokens that they may take.", "300")] = 300
    examples: Annotated[int, About("The most examples in one prompt. With 0, none are shown or kept.", "5")] = 5
    example_tokens: Annotated[int, About("The most tokens that they may take.", "1200")] = 1200
    match: Annotated[Sequence[str] | str, About("Recall only lessons that have the task's tags.", '["tags"]')] = ()
    withhold: Annotated[bool, About("Leave a lesson out now and then, to measure what it does.", "true")] = True
    seed: Annotated[int, About("Decides when.", "0")] = 0
    approval: Annotated[bool, About('Have each new lesson wait for "reflexion lessons approve".', "false")] = False
    ttl_days: Annotated[
        float | None, About("Retire a lesson this long after it was last confirmed; by default, never.", "90")
    ] = None
    half_life_days: Annotated[float, About("How fast an unused lesson sinks in the ranking.", "30")] = 30
    stale_days: Annotated[float | None, About("Retire a lesson that was not used for this long.", "180")] = 180
    cap: Annotated[int | None, About("The most active lessons for each user; by default, no cap.", "500")] = None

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
