"""What a model has to offer."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Protocol

from reflexion.core.budget import Usage
from reflexion.core.errors import ModelError


@dataclass(frozen=True)
class Request:
    """One user message and at most one system message, which every chat template accepts. None is the default.

    `enough` is given the reply so far; a model that streams may stop once it returns True.
    """

    prompt: str
    _: KW_ONLY
    system: str = ""
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    enough: Callable[[str], bool] | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage
    cut_off: bool = False


class TooLong(ModelError):
    """The prompt does not fit the model's context. About `fits` of it would, as a share from 0 to 1."""

    def __init__(self, message: str, fits: float) -> None:
        super().__init__(message)
        self.fits = fits


class Model(Protocol):
    """A language model. Like any part, it may also have `prepare(task)`, which runs before the first attempt."""

    @property
    def name(self) -> str: ...

    async def complete(self, request: Request) -> Reply:
        """Answer `request`, or raise `ModelError`."""
