"""The base class of the actors that call a model."""

from dataclasses import KW_ONLY, dataclass

from reflexion.core.templates import replacement
from reflexion.core.values import Brief, brief_template
from reflexion.models import Request
from reflexion.models.names import UsesModel


@dataclass(frozen=True)
class ModelActor(UsesModel):
    """An actor that calls a model.

    `instructions` start the system message, and `template` replaces the brief's text.
    """

    _: KW_ONLY
    instructions: str = ""
    template: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        replacement(self.template, brief_template(), "attempt")
        super().__post_init__()

    def _settings(self, brief: Brief, *more_instructions: str | bool) -> Request:
        """Return a request with this actor's settings and no prompt yet. `more_instructions` end the system message."""
        system = "\n\n".join(str(part) for part in (self.instructions, *more_instructions) if part)
        return Request(
            "",
            system=system,
            images=brief.task.images,
            max_tokens=self.max_tokens,
            temperature=self.temperature,
            seed=self.seed,
        )
