"""From a model's name to the model."""

import re
from dataclasses import dataclass, field

from reflexion.core.contracts import prepare
from reflexion.core.errors import InputError
from reflexion.core.values import Task
from reflexion.models.hosted import Hosted
from reflexion.models.local import Local
from reflexion.models.protocol import Model, Unsupported, takes
from reflexion.models.providers import is_provider

# Ollama's `mistral:7b` is a model and its tag, although `mistral` is also a provider.
_TAG = re.compile(r"latest$|instruct$|text$|v\d|(?:\d+x)?[\d.]+[bm]\b", re.IGNORECASE)


def resolve(model: str | Model) -> Model:
    """The model named `provider:name`, `local`, `local:REPO` or `local:FILE.gguf`. A model is returned as it is."""
    if isinstance(model, str):
        if is_local(model):
            return Local(model[len("local:") :])
        return Hosted(model)
    if not hasattr(model, "complete"):
        raise InputError(f'a model is a name such as "local" or has a complete() method; got {type(model).__name__}')
    return model


@dataclass(frozen=True)
class UsesModel:
    """The base of a part that calls a model. The name is resolved at once, so that a wrong one costs nothing."""

    model: str | Model
    resolved: Model = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "resolved", resolve(self.model))

    async def prepare(self, task: Task) -> None:
        if task.images and not takes(self.resolved, "images"):
            raise Unsupported(self.resolved.name, "images")
        await prepare(task, self.resolved)


def is_local(name: str) -> bool:
    return name.partition(":")[0] == "local"


def is_bare(name: str) -> bool:
    """Whether `name` says nothing of where the model runs."""
    prefix, _, rest = name.partition(":")
    return not is_local(name) and not (rest and is_provider(prefix) and not _TAG.match(rest))
