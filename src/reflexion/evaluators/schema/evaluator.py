"""A schema as the check."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from reflexion.core import limits
from reflexion.core.errors import InputError
from reflexion.core.text import plain
from reflexion.core.values import Attempt, Check, Task, Verdict
from reflexion.evaluators.reporting import list_failures
from reflexion.evaluators.schema.compiling import OutOfSteps, compiled, steps_left
from reflexion.evaluators.schema.wording import SchemaFault, explain, path_of, show, where
from reflexion.parsing.files import PathLike, read_file
from reflexion.parsing.replies import json_text

if TYPE_CHECKING:
    from jsonschema.protocols import Validator
    from pydantic import BaseModel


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
            limits.require_shallow(self.schema, "the schema")
            text = json.dumps(plain(self.schema))
            if len(text) > limits.SCHEMA_BYTES:
                raise limits.too_large("the schema", limits.SCHEMA_BYTES)
            vars(self).update(json_schema=self.schema, _validator=compiled(text, "the schema"))
        else:
            text = read_file(self.schema, "the schema", limits.SCHEMA_BYTES)
            vars(self).update(_validator=compiled(text, f"the schema {self.schema}"), json_schema=json.loads(text))

    @property
    def kind(self) -> str:
        return f"schema {json.dumps(plain(self.json_schema), sort_keys=True)}"

    def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        text = json_text(attempt.text)
        steps = limits.SCHEMA_STEPS + limits.SCHEMA_STEPS_PER_CHARACTER * len(text)
        token = steps_left.set(steps)
        try:
            value = limits.parse_json(text, parse_constant=_no_constant)
            faults = list(self._faults(text, value))
        except (ValueError, OverflowError, RecursionError) as error:
            feedback = f"The output is not valid JSON: {where(error)}."
            return Verdict(False, checks=[Check("JSON", False, feedback, rule="The answer must be valid JSON.")])
        except OutOfSteps:
            feedback = f"The check was stopped at the limit of {steps:,} steps. Nest the output less."
            return Verdict(False, checks=[Check("size", False, feedback, rule="Do not nest the output deeply.")])
        finally:
            steps_left.reset(token)
        if self._holds_no_data(value):
            rule = "Give the data itself, with its fields at the top level, and do not repeat the schema."
            return Verdict(False, checks=[Check("data", False, rule, rule=rule)])
        by_field: dict[str, list[SchemaFault]] = {}
        if isinstance(value, dict):
            by_field = {name: [] for name in value}
        elif isinstance(value, list):
            by_field = {f"[{index}]": [] for index in range(len(value))}
        for fault in faults:
            by_field.setdefault(path_of(fault.path[:1]), []).append(fault)
        checks = [_check(name, found) for name, found in by_field.items()]
        wrong_kind = not isinstance(value, dict) and any(not fault.path for fault in faults)
        return Verdict(not faults, 0 if wrong_kind else None, list_failures(checks), checks)

    def _holds_no_data(self, value: Any) -> bool:
        """Return whether `value` repeats the schema, or has its fields nested under a key that the schema lacks.

        A lax schema would let either pass.
        """
        schema = plain(self.json_schema)
        if not isinstance(value, dict) or not isinstance(schema, dict) or not value:
            return False
        fields = schema.get("properties", {}).keys()
        if value == schema:
            return True
        if isinstance(schema.get("additionalProperties"), dict) or "patternProperties" in schema:
            return False
        others = {key: inner for key, inner in value.items() if key not in fields and isinstance(inner, dict)}
        wrappers = [key for key, inner in others.items() if fields & inner.keys()]
        return "properties" in wrappers or bool(wrappers and not fields & value.keys())

    def _faults(self, text: str, value: Any) -> Iterator[SchemaFault]:
        if self._validator:
            explained = set()
            for error in self._validator.iter_errors(value):
                # Each missing field is an error of its own, and the first one's explanation names them all.
                rule = (id(error.validator_value), *error.absolute_path)
                if rule not in explained:
                    yield from explain(error)
                if error.validator == "required":
                    explained.add(rule)
        elif isinstance(self.schema, type):
            import pydantic

            try:
                self.schema.model_validate_json(text)
            except pydantic.ValidationError as errors:
                for fault in errors.errors():
                    if fault["type"] == "missing":
                        found = "nothing"
                    else:
                        found = show(fault["input"])
                    wanted = fault["msg"].removeprefix("Value error, ")
                    yield SchemaFault(fault["loc"], f"{wanted}; found {found}", wanted, found)


def _check(name: str, faults: Sequence[SchemaFault]) -> Check:
    """Return the check for one field. Its feedback lists all `faults`, and its other attributes describe the first."""
    if not faults:
        return Check(name, True, path=name)
    feedback = "\n".join(dict.fromkeys(f"{path_of(fault.path)}: {fault.message}" for fault in faults))
    first = faults[0]
    return Check(name, False, feedback, rule=first.rule, path=path_of(first.path), found=first.found)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")
