"""Checking JSON against a JSON Schema or a pydantic model."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NoReturn

from reflexion.core.errors import InputError, did_you_mean
from reflexion.core.files import PathLike, read_file
from reflexion.core.replies import json_text
from reflexion.core.text import plain, shorten
from reflexion.core.values import Attempt, Check, Task, Verdict
from reflexion.evaluators.reporting import list_failures

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator
    from pydantic import BaseModel

_Fault = tuple[Sequence[str | int], str]
_WANTED = {
    "type": "type {}",
    "enum": "one of {}",
    "const": "{}",
    "pattern": "text that matches {}",
    "format": "text in the format {}",
    "minimum": "at least {}",
    "maximum": "at most {}",
    "exclusiveMinimum": "more than {}",
    "exclusiveMaximum": "less than {}",
    "minLength": "at least {} characters",
    "maxLength": "at most {} characters",
    "minItems": "at least {} items",
    "maxItems": "at most {} items",
}


@dataclass(frozen=True)
class Schema:
    """Passes when the JSON in the output fits `schema`: a JSON Schema, its file, or a pydantic model.

    Each top-level field is a check, and the score is the share that pass. A `$ref` must point within the schema.
    """

    schema: Mapping[str, Any] | PathLike | type[BaseModel]
    json_schema: Mapping[str, Any] = field(init=False, repr=False, compare=False)
    _validator: Validator | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if isinstance(self.schema, type):
            if not hasattr(self.schema, "model_json_schema"):
                raise InputError(f"{self.schema.__name__} is not a pydantic model; derive it from BaseModel")
            vars(self).update(json_schema=self.schema.model_json_schema())
        elif isinstance(self.schema, Mapping):
            vars(self).update(json_schema=self.schema, _validator=_compile(plain(self.schema), "the schema"))
        else:
            name = f"the schema {self.schema}"
            try:
                document = json.loads(read_file(self.schema, "the schema"))
            except (json.JSONDecodeError, RecursionError) as error:
                raise InputError(f"{name} is not JSON: {_where(error)}") from None
            vars(self).update(json_schema=document, _validator=_compile(document, name))

    def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        text = json_text(attempt.text)
        try:
            value = json.loads(text, parse_constant=_no_constant)
            faults = list(self._faults(text, value))
        except (ValueError, RecursionError) as error:
            return Verdict(False, feedback=f"The output is not valid JSON: {_where(error)}.")
        by_field: dict[str, list[str]] = {name: [] for name in value} if isinstance(value, dict) else {}
        if isinstance(value, list):
            by_field = {f"[{index}]": [] for index in range(len(value))}
        for path, fault in faults:
            by_field.setdefault(_name(path[:1]), []).append(f"{_name(path)}: {fault}")
        checks = [Check(name, not found, "\n".join(dict.fromkeys(found))) for name, found in by_field.items()]
        wrong_kind = not isinstance(value, dict) and any(not path for path, _ in faults)
        return Verdict(not faults, 0 if wrong_kind else None, list_failures(checks), checks)

    def _faults(self, text: str, value: Any) -> Iterator[_Fault]:
        if self._validator:
            for error in self._validator.iter_errors(value):
                yield from _explain(error)
        elif isinstance(self.schema, type):
            import pydantic

            try:
                self.schema.model_validate_json(text)
            except pydantic.ValidationError as errors:
                for fault in errors.errors():
                    found = "nothing" if fault["type"] == "missing" else _show(fault["input"])
                    yield fault["loc"], f"{fault['msg'].removeprefix('Value error, ')}; found {found}"


def _compile(document: Any, name: str) -> Validator:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012, specification_with

    if not isinstance(document, dict):
        raise InputError(f'{name} must be a JSON object, such as {{"type": "object"}}')
    dialect = str(document.get("$schema", ""))
    kind = validators.validator_for({"$schema": dialect}, default=Draft202012Validator)
    try:
        kind.check_schema(document)
        specification = specification_with(dialect, default=DRAFT202012)
        root = specification.create_resource(document)
        pending, seen = [(root, Registry().resolver_with_root(root))], set()
        while pending:
            part, resolver = pending.pop()
            if isinstance(part.contents, dict) and (ref := part.contents.get("$ref")) and ref not in seen:
                seen.add(ref)
                target = resolver.lookup(ref)
                pending.append((specification.create_resource(target.contents), target.resolver))
            pending += [(inner, resolver.in_subresource(inner)) for inner in part.subresources()]
    except SchemaError as error:
        raise InputError(f"{name} is not valid at {_name(error.path)}: {shorten(error.message, 200)}") from None
    except Unresolvable as error:
        raise InputError(f'{name} refers to "{error.ref}", which is not in it; copy that part into $defs') from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply; flatten it with $defs") from None
    if not document.keys() & kind.VALIDATORS.keys():
        hint = did_you_mean(next(iter(document), ""), kind.VALIDATORS, 0.75) or '; it needs "type" or "properties"'
        raise InputError(f"{name} has no rule, so anything would pass{hint}")
    if document.keys() & {"properties", "required"}:
        document = {"type": "object"} | document  # by the standard, any text or list would fit without this
    # An empty registry, because the default one would fetch a $ref from the network.
    return kind(document, registry=Registry(), format_checker=kind.FORMAT_CHECKER)


def _explain(error: ValidationError) -> Iterator[_Fault]:
    path, rule = list(error.absolute_path), error.validator_value
    if error.validator == "multipleOf" and not Fraction(str(error.instance)) % Fraction(str(rule)):
        return  # 19.99 is a multiple of 0.01, though not in floating point
    if error.validator == "required" and isinstance(rule, list) and isinstance(error.instance, dict):
        yield from (([*path, key], "is required, found nothing") for key in rule if key not in error.instance)
    elif wanted := _WANTED.get(str(error.validator)):
        rule_text = rule if error.validator in ("type", "pattern", "format") and isinstance(rule, str) else _show(rule)
        meaning = isinstance(error.schema, Mapping) and error.schema.get("description")
        note = f" ({shorten(meaning, 200)})" if meaning else ""
        yield path, f"wanted {wanted.format(rule_text)}{note}, found {_show(error.instance)}"
    elif error.context:
        yield path, f"fits none of the allowed forms ({'; '.join(shorten(e.message, 100) for e in error.context[:4])})"
    else:
        yield path, shorten(error.message, 300)


def _name(path: Sequence[str | int]) -> str:
    return (
        "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".") or "the top level"
    )


def _show(value: Any) -> str:
    return shorten(json.dumps(plain(value), ensure_ascii=False), 200)


def _where(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        near = shorten(error.doc[max(error.pos - 20, 0) : error.pos + 20], 60)
        return f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}, near `{near}`"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
