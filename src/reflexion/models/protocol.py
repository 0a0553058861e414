"""What a model has to offer."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol

from reflexion.core.budget import Usage
from reflexion.core.errors import InputError, ModelError
from reflexion.core.images import Image
from reflexion.core.values import Example
from reflexion.parsing.replies import without_thinking


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model is told of it. `parameters` is the JSON Schema of an object."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """A model's wish to use a tool. `arguments` are JSON text as the model wrote it, so they may be broken."""

    name: str
    arguments: str = "{}"
    id: str = ""

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


@dataclass(frozen=True)
class Reply:
    """A model's answer to a request. With `has_thought`, the model also spent tokens on thinking that `text` lacks.

    If it `is_estimated`, the server reported no usage. `raw` is for the model itself: some providers must get their own
    reply back unchanged, with its signatures.
    """

    text: str
    usage: Usage
    _: KW_ONLY
    cut_off: bool = False
    calls: tuple[ToolCall, ...] = ()
    has_thought: bool = False
    is_estimated: bool = False
    raw: Any = field(default=None, repr=False, compare=False)

    @property
    def is_all_thinking(self) -> bool:
        """Whether thinking used up the reply's tokens before any answer began."""
        if not self.cut_off or self.calls or without_thinking(self.text):
            return False
        return self.has_thought or bool(self.text.strip())

    def __str__(self) -> str:
        return "\n".join(filter(None, (self.text, *map(str, self.calls))))


@dataclass(frozen=True)
class Turn:
    """An earlier reply and what came of it: a result for each of its calls or, without calls, one user message."""

    reply: Reply
    results: tuple[str, ...]


@dataclass(frozen=True)
class Request:
    """What a model is asked: at most one system message, a user message with its `images`, and then `turns`.

    `examples` come between the system message and the user message, each as a question and its answer. A setting that
    is None is left to the model.

    `enough` is given the reply so far; a model that streams may stop once it returns True. A reply that is not `usable`
    will end in an error, so no cache may keep it. A model that can should hold its reply to the JSON Schema `schema`.
    """

    prompt: str
    _: KW_ONLY
    system: str = ""
    examples: tuple[Example, ...] = ()
    images: tuple[Image, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    turns: tuple[Turn, ...] = ()
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    schema: Mapping[str, Any] | None = None
    enough: Callable[[str], bool] | None = None
    usable: Callable[[str], object] | None = None

    @property
    def text(self) -> str:
        """All the messages as one text."""
        earlier = (part for example in self.examples for part in (example.prompt, example.answer))
        later = (part for turn in self.turns for part in (str(turn.reply), *turn.results))
        return "\n\n".join(filter(None, (self.system, *earlier, self.prompt, *later)))


class TooLong(ModelError):
    """The prompt does not fit the model's context. About `fits` of it would, as a share from 0 to 1."""

    def __init__(self, message: str, fits: float) -> None:
        super().__init__(message)
        self.fits = fits


class Unsupported(InputError):
    """The model takes no `feature`, which is "tools" or "images"."""

    def __init__(self, model: str, feature: str) -> None:
        if feature == "images":
            fix = "use a model that does"
        else:
            fix = 'use protocol="text"'
        super().__init__(f"{model} does not take {feature}; {fix}")
        self.feature = feature


class Model(Protocol):
    """A language model. Like any part, it may also have `prepare(task)`, which runs before the first attempt.

    It is sent tools, images or examples only if it has an attribute `takes`, a set that holds that word. With a method
    `cost(usage)`, which gives US dollars, its cost can be estimated beforehand.
    """

    @property
    def name(self) -> str: ...

    async def complete(self, request: Request) -> Reply:
        """Answer `request`, or raise `ModelError`."""


def takes(model: Model, feature: str) -> bool:
    return feature in getattr(model, "takes", ())


def steady_temperature(model: Model) -> float | None:
    """Return the temperature for a verdict: 0, or the model's own if it may think.

    Models that think refuse a temperature of 0, or repeat themselves without end.
    """
    if getattr(model, "may_think", False):
        return None
    return 0


def quote(model: Model, usage: Usage) -> float | None:
    """Return what `usage` would cost on the model, if it can say."""
    cost = getattr(model, "cost", None)
    return cost(usage) if cost else None
