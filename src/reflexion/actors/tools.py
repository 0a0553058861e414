"""Tools, and how a typed function becomes one."""

import inspect
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from reflexion.core.errors import AttemptFailed, Halt, InputError, ReflexionError, describe
from reflexion.core.text import shorten
from reflexion.core.threads import call
from reflexion.models.protocol import ToolSpec


@dataclass(frozen=True)
class Tool:
    """A tool that a model can call.

    `run` takes the arguments, and raises `AttemptFailed` for an error that the model should see. `kind` is the kind of
    the step that records a call. The result of a `final` tool is the attempt's output.
    """

    spec: ToolSpec
    run: Callable[[dict[str, Any]], Awaitable[Any]]
    kind: str = "action"
    final: bool = False

    @property
    def parameters(self) -> list[str]:
        return list(self.spec.parameters.get("properties", {}))


def require_name(name: object, what: str) -> str:
    """Return `name` if every provider accepts it as a tool's name, and raise `InputError` otherwise."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII):
        raise InputError(f"{what} cannot be named {name!r}; give it a name of letters, digits, _ and -")
    return name


def from_function(function: Callable[..., Any]) -> Tool:
    """Make a tool from `function`, described to the model by its name, docstring and annotations.

    A parameter without an annotation accepts any value.
    """
    import pydantic

    if not callable(function):
        raise InputError(f"a tool is a function or an MCP server, not {shorten(repr(function), 80)}")
    if isinstance(function, partial):
        named = function.func
    else:
        named = function
    name = require_name(getattr(named, "__name__", type(named).__name__), "a tool")
    try:
        open_parameters = _open_parameters(function)
        # The fields are numbered, because a parameter called `json` or `schema` would clash with pydantic's methods.
        fields: dict[str, Any] = {
            f"p{number}": (
                Any if one.annotation is one.empty else one.annotation,
                pydantic.Field(... if one.default is one.empty else one.default, alias=one.name),
            )
            for number, one in enumerate(open_parameters)
        }
        config = pydantic.ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        model = pydantic.create_model(name, __config__=config, **fields)
        schema = model.model_json_schema()
    except (NameError, ValueError, pydantic.PydanticUserError) as error:
        why = shorten(str(error).split(". ")[0], 200)
        raise InputError(f"the tool {name} needs parameters whose types JSON can hold: {why}") from None
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)  # they only repeat the names

    async def run(arguments: dict[str, Any]) -> Any:
        try:
            values = list(zip(open_parameters, dict(model.model_validate(arguments)).values(), strict=True))
        except pydantic.ValidationError as errors:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in errors.errors())
            raise AttemptFailed(f"wrong arguments for {name}. {'; '.join(faults)}") from None
        by_place = [value for one, value in values if one.kind is one.POSITIONAL_ONLY]
        by_name = {one.name: value for one, value in values if one.kind is not one.POSITIONAL_ONLY}
        try:
            return await call(partial(function, *by_place, **by_name))
        except (AttemptFailed, Halt, ReflexionError):
            raise
        except Exception as error:
            raise AttemptFailed(describe(error)) from error

    return Tool(ToolSpec(name, inspect.getdoc(named) or "", schema), run)


def _open_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Return the parameters that the model may set.

    What a `partial` has bound, such as a key or a connection, is hidden from the model.
    """
    bound = {}
    if isinstance(function, partial):
        bound = function.keywords
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    return [
        one for one in parameters if one.name not in bound and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
