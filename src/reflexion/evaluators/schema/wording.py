"""Describing a schema violation as what was wanted and what was found."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from reflexion.core.text import plain, shorten

if TYPE_CHECKING:
    from jsonschema import ValidationError


@dataclass(frozen=True)
class SchemaFault:
    """One violation of a schema. `message` describes this value, and `rule` what any value at `path` must satisfy."""

    path: Sequence[str | int]
    message: str
    rule: str
    found: str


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


def explain(error: ValidationError) -> Iterator[SchemaFault]:
    """Yield the faults that a jsonschema error stands for. There may be none, or one for each missing field."""
    path = list(error.absolute_path)
    rule = error.validator_value
    if error.validator == "multipleOf" and not Fraction(str(error.instance)) % Fraction(str(rule)):
        return  # 19.99 is a multiple of 0.01, though not in floating point
    found = show(error.instance)
    if error.validator == "required" and isinstance(rule, list) and isinstance(error.instance, dict):
        for key in rule:
            if key not in error.instance:
                yield SchemaFault([*path, key], "is required, found nothing", "is always required", "")
    elif str(error.validator) in _WANTED:
        if error.validator in ("type", "pattern", "format") and isinstance(rule, str):
            rule_text = rule
        else:
            rule_text = show(rule)
        wanted = _WANTED[str(error.validator)].format(rule_text)
        if isinstance(error.schema, Mapping) and error.schema.get("description"):
            wanted += f" ({shorten(error.schema['description'], 200)})"
        if wanted.startswith("type") or str(error.validator).endswith(("Length", "Items")):
            verb = "have"
        else:
            verb = "be"
        yield SchemaFault(path, f"wanted {wanted}, found {found}", f"must {verb} {wanted}", found)
    elif error.context:
        forms = "; ".join(shorten(inner.message, 100) for inner in error.context[:4])
        yield SchemaFault(path, f"fits none of the allowed forms ({forms})", _in_schema_terms(error), found)
    else:
        yield SchemaFault(path, shorten(error.message, 300), _in_schema_terms(error), found)


def _in_schema_terms(error: ValidationError) -> str:
    if error.validator == "additionalProperties":
        return "must have only the keys that the schema lists"
    return f"must keep to {show({error.validator: error.validator_value})}"


def path_of(path: Sequence[str | int]) -> str:
    """Format a path into a JSON value, as in `items[0].price`."""
    text = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return text.removeprefix(".") or "the top level"


def show(value: Any) -> str:
    """Return `value` as JSON, shortened for a message."""
    return shorten(json.dumps(plain(value), ensure_ascii=False), 200)


def where(error: Exception) -> str:
    """Describe why JSON could not be parsed, with the position if it is known."""
    if isinstance(error, json.JSONDecodeError):
        near = shorten(error.doc[max(error.pos - 20, 0) : error.pos + 20], 60)
        return f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}, near `{near}`"
    if isinstance(error, OverflowError):
        return "a number is too large"
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return str(error)
