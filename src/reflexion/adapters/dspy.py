"""Runs a dspy program as an actor."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from copy import copy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from reflexion.adapters.base import Adapter, Trace
from reflexion.adapters.dspy_callback import callback_for
from reflexion.adapters.pricing import keep_price_lists_offline
from reflexion.core import threads
from reflexion.core.errors import AttemptFailed, InputError
from reflexion.core.values import Brief, Task

_NO_ANSWERS = ("reasoning", "trajectory", "history", "termination_reason")


@dataclass(frozen=True)
class DSPy(Adapter):
    """Runs `program` once for each attempt, without dspy's cache, so that a retry is a new sample.

    The brief goes into its only input field, and its only output field comes back. If it has several, `input` names
    one or makes all arguments from the brief, and `output` names one or takes the answer from the prediction.
    A `ReAct` that uses up its `max_iters`, or a reply that cannot be parsed, fails the attempt.
    """

    program: Any
    _: KW_ONLY
    input: str | Callable[[Brief], Mapping[str, Any]] | None = None
    output: str | Callable[[Any], Any] | None = None
    price: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.program, type) or not hasattr(self.program, "named_predictors"):
            given = type(self.program).__name__
            raise InputError(f'DSPy takes a dspy.Module, such as dspy.Predict("question -> answer"), not {given}')
        keep_price_lists_offline()
        if not callable(self.input):
            _choose("input", self.input, _input_fields(self.program))
        signature = _signature(self.program)
        if signature and not callable(self.output):
            _choose("output", self.output, signature.output_fields)

    def prepare(self, task: Task) -> None:
        if task.images and not callable(self.input):
            example = 'lambda brief: {"question": str(brief), "photo": dspy.Image(brief.task.images[0].url)}'
            raise InputError(f"a dspy program takes images in fields of their own; give input=, as in {example}")

    async def __call__(self, brief: Brief) -> Any:
        import dspy

        prompt = self._prompt(brief)
        if callable(self.input):
            arguments = self.input(brief)
        else:
            arguments = {_choose("input", self.input, _input_fields(self.program)): prompt}
        try:
            prediction = await self._run(prompt, arguments)
        except dspy.AdapterParseError as error:
            raise AttemptFailed(f"The reply did not have the program's output fields. {error}") from error
        except ValueError as error:
            if str(error).startswith("ReAct failed to produce final outputs"):
                raise AttemptFailed(str(error)) from error
            raise
        if callable(self.output):
            return self.output(prediction)
        if not isinstance(prediction, dspy.Prediction):
            return prediction
        return prediction[_choose("output", self.output, prediction.keys())]

    async def _run(self, prompt: str, arguments: Mapping[str, Any]) -> Any:
        import dspy

        program = _uncached(self.program, {})
        with ExitStack() as stack:
            trace = stack.enter_context(Trace(prompt, self.price))
            callbacks = [*dspy.settings.callbacks, callback_for(trace)]
            model = _uncached(dspy.settings.lm, {})
            stack.enter_context(dspy.context(lm=model, callbacks=callbacks, allow_tool_async_sync_conversion=True))
            if _forward(program).__name__ == "aforward":
                return await program.acall(**arguments)
            return await threads.call(partial(program, **arguments))


def _forward(program: Any) -> Any:
    for name in ("forward", "aforward"):
        if hasattr(type(program), name):
            return getattr(type(program), name)
    raise InputError(f"the dspy program {type(program).__name__} has no forward(); give it one")


def _signature(program: Any) -> Any:
    """Return the signature of one of dspy's own modules. What a user's module returns is known only once it has run."""
    if not type(program).__module__.startswith("dspy."):
        return None
    return getattr(getattr(program, "predict", program), "signature", None)


def _input_fields(program: Any) -> list[str]:
    parameters = list(inspect.signature(_forward(program)).parameters.values())[1:]
    named = [one for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    signature = _signature(program)
    if named and not signature:
        required = [one for one in named if one.default is one.empty]
        return [one.name for one in required or named]
    if not signature and program.predictors():
        signature = program.predictors()[0].signature
    return list(getattr(signature, "input_fields", ()))


def _choose(side: str, wanted: object, fields: Iterable[str]) -> str:
    """Return the name of the input or output field to use."""
    names = list(fields)
    candidates = names
    if wanted is not None:
        candidates = [name for name in names if name == wanted]
    elif side == "output" and len(names) > 1:
        candidates = [name for name in names if name not in _NO_ANSWERS]
    if len(candidates) != 1:
        raise InputError(f"the program's {side} fields are {names}; give {side}= one of these names, or a function")
    return candidates[0]


def _uncached(value: Any, copies: dict[int, Any]) -> Any:
    """Copy a program so that its models do not cache. Its tools and its data are shared with the original."""
    import dspy

    if isinstance(value, dspy.BaseLM):
        return value.copy(cache=False)
    if isinstance(value, dspy.Module):
        if id(value) not in copies:
            copies[id(value)] = copy(value)
            vars(copies[id(value)]).update({name: _uncached(part, copies) for name, part in vars(value).items()})
        return copies[id(value)]
    kinds = (dspy.BaseLM, dspy.Module)
    if type(value) in (list, tuple) and any(isinstance(part, kinds) for part in value):
        return type(value)(_uncached(part, copies) for part in value)
    if type(value) is dict and any(isinstance(part, kinds) for part in value.values()):
        return {name: _uncached(part, copies) for name, part in value.items()}
    return value
