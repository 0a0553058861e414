"""Compiling a JSON Schema into a validator that fetches nothing and stops within a limit on steps."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from contextvars import ContextVar
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from reflexion.core import limits
from reflexion.core.errors import InputError, did_you_mean
from reflexion.core.text import shorten
from reflexion.evaluators.schema.wording import path_of, show, where

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator
    from referencing import Registry, Specification

_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "extends")
steps_left: ContextVar[int | None] = ContextVar("reflexion_schema_steps", default=None)


class OutOfSteps(Exception):
    """A validation used up `steps_left`."""


class _Part(dict[str, Any]):
    """An object in a schema, which takes one of `steps_left` each time it is applied.

    A subclass of the validator could not do the counting, because jsonschema drops the subclass at each `$schema`.
    """

    def items(self) -> Any:
        left = steps_left.get()
        if left is not None:
            if left <= 0:
                raise OutOfSteps
            steps_left.set(left - 1)
        return super().items()


def compiled(text: str, name: str) -> Validator:
    """Return a validator for the schema in `text`, or raise `InputError`. `name` names the schema in errors."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012, specification_with

    try:
        document = limits.parse_json(text, name, object_hook=_Part)
    except limits.TooDeep:
        raise
    except ValueError as error:
        raise InputError(f"{name} is not JSON: {where(error)}") from None
    if not isinstance(document, dict):
        raise InputError(f'{name} must be a JSON object, such as {{"type": "object"}}')
    if document.keys() & {"properties", "required"}:
        document.setdefault("type", "object")  # by the standard, any text or list would fit without this
    dialect = str(document.get("$schema", ""))
    try:
        kind = validators.validator_for({"$schema": dialect}, default=Draft202012Validator)
        kind.check_schema(document)
        specification = specification_with(dialect, default=DRAFT202012)
        root = specification.create_resource(document)
        # A registry of this schema alone, because the default one would fetch a $ref from the network.
        registry = Registry().with_resource(root.id() or "", root).crawl()
        branches = _branches(registry, root.id() or "", specification, kind)
    except SchemaError as error:
        raise InputError(f"{name} is not valid at {path_of(error.path)}: {shorten(error.message, 200)}") from None
    except LookupError as error:
        raise InputError(f'{name} refers to "{error.args[0]}", which is not in it; copy that part into $defs') from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply; flatten it with $defs") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name} has an address or a pattern that is not valid: {error}") from None
    _require_bounded(branches, name)
    if not document.keys() & kind.VALIDATORS.keys():
        hint = did_you_mean(next(iter(document), ""), kind.VALIDATORS, 0.75) or '; it needs "type" or "properties"'
        raise InputError(f"{name} has no rule, so anything would pass{hint}")
    document.pop("$schema", None)  # or a $ref to the top would bring the stock validator back
    linear: type[Validator] = validators.extend(kind, {"uniqueItems": _unique_items})  # type: ignore[no-untyped-call]
    return linear(document, registry=registry, format_checker=kind.FORMAT_CHECKER)


def _unique_items(validator: Validator, wanted: bool, value: Any, schema: Any) -> Iterator[ValidationError]:
    """Check `uniqueItems` in linear time. jsonschema's own version compares each object with every other."""
    from jsonschema import ValidationError

    if wanted and isinstance(value, list) and len(set(map(_comparable, value))) < len(value):
        yield ValidationError(f"wanted no item twice, found {show(value)}")


def _comparable(value: Any) -> Hashable:
    """Return a hashable form of a JSON value, in which true and false differ from 1 and 0."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return (value is True, value is False, value)


def _branches(
    registry: Registry[Any], root: str, specification: Specification[Any], kind: type[Validator]
) -> dict[int, list[int]]:
    """Map the `id` of each subschema to the ids of the subschemas that it applies to the same value.

    Every reference is looked up on the way. One that cannot be resolved raises `LookupError`.
    """
    from referencing.exceptions import Unresolvable

    branches: dict[int, list[int]] = {}
    pending = deque([(registry[root], registry.resolver(root), True)])
    while pending:
        part, resolver, checked = pending.popleft()
        rules = part.contents
        if id(rules) in branches:
            continue
        if not checked:  # a reference may point outside the places that the standard looks at
            kind.check_schema(rules)
        if not isinstance(rules, dict):
            continue
        pending.extendleft((inner, resolver.in_subresource(inner), True) for inner in part.subresources())
        given = [rules.get(key) for key in _IN_PLACE]
        for key in ("dependentSchemas", "dependencies"):
            if isinstance(rules.get(key), dict):
                given.append(list(rules[key].values()))
        inner = []
        for one_or_many in given:
            if isinstance(one_or_many, list):
                inner += one_or_many
            else:
                inner.append(one_or_many)
        for ref in (rules[key] for key in ("$ref", "$dynamicRef", "$recursiveRef") if key in rules):
            try:
                target = resolver.lookup(ref)
                pending.append((specification.create_resource(target.contents), target.resolver, False))
            except (Unresolvable, ValueError, TypeError, AttributeError):
                raise LookupError(shorten(str(ref), 200)) from None
            inner.append(target.contents)
        branches[id(rules)] = [id(one) for one in inner if isinstance(one, dict)]
    return branches


def _require_bounded(branches: Mapping[int, list[int]], name: str) -> None:
    """Refuse a schema whose references form a cycle, nest too deeply, or apply too many branches to one value."""
    try:
        order = list(TopologicalSorter(branches).static_order())
    except CycleError:
        raise InputError(f"{name} has a $ref that leads back to itself; put it under properties or items") from None
    sizes = dict[int, int]()
    depths = dict[int, int]()
    for part in order:
        sizes[part] = 1 + sum(sizes[inner] for inner in branches.get(part, ()))
        depths[part] = 1 + max((depths[inner] for inner in branches.get(part, ())), default=0)
        if depths[part] > limits.NESTING:
            raise limits.TooDeep(f"{name}, with each $ref followed,")
        if sizes[part] > limits.SCHEMA_BRANCHES:
            raise InputError(
                f"{name} is over the limit of {limits.SCHEMA_BRANCHES:,} branches for one value;"
                " use fewer of $ref, allOf, anyOf and oneOf"
            )
