"""Reducing a JSON Schema to the part that is safe to use for constrained decoding."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_KEPT = ("type", "enum", "const", "required", "$ref")
_TOO_INVOLVED = {"allOf", "if", "not", "prefixItems", "dependencies", "dependentSchemas", "dependentRequired"}
_MORE_KEYS = ("additionalProperties", "unevaluatedProperties", "patternProperties", "minProperties")


def shape_of(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the keys, types and choices of an object's schema, or None if they could rule out a right answer.

    Patterns, lengths and ranges are left to the check. Decoding would meet `^[A-Z]{2}$` by cutting "Germany" to "GE".
    """
    with suppress(ValueError, TypeError, RecursionError):
        shape = _shape(schema)
        if shape.get("type") == "object":
            return shape
    return None


def _shape(schema: Any) -> dict[str, Any]:
    """Return the reduced form of `schema`. Raise `ValueError` if it has no safe one."""
    if not isinstance(schema, Mapping) or _TOO_INVOLVED & schema.keys():
        raise ValueError
    shape = {key: schema[key] for key in _KEPT if key in schema}
    for key in ("properties", "$defs", "definitions"):
        if key in schema:
            shape[key] = {name: _shape(part) for name, part in schema[key].items()}
    if "items" in schema:
        shape["items"] = _shape(schema["items"])
    choices = schema.get("anyOf") or schema.get("oneOf")
    if choices:
        shape["anyOf"] = list(map(_shape, choices))
    types = shape.get("type", ())
    keys = shape.get("properties", {})
    is_open = not shape or ("object" in types and not keys) or ("array" in types and "items" not in shape)
    is_mixed = len(shape.keys() & {"anyOf", "$ref", "properties"}) > 1
    has_other_ref = not shape.get("$ref", "#/$defs/").startswith(("#/$defs/", "#/definitions/"))
    allows_more_keys = any(schema.get(key, False) is not False for key in _MORE_KEYS)
    undeclared = {*shape.get("required", ())} - keys.keys()
    if is_open or is_mixed or has_other_ref or allows_more_keys or undeclared:
        raise ValueError
    if keys:
        return shape | {"additionalProperties": False}
    return shape
