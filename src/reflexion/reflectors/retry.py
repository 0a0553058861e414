"""The baseline that every other reflector has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflexion.core.values import Trial


@dataclass(frozen=True)
class Retry:
    """Says nothing, so the next attempt is a fresh sample."""

    async def __call__(self, trials: Sequence[Trial]) -> None:
        return None
