"""The setting of a run. Runs under the same check or the same instructions are one kind of work."""

import hashlib
import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import PurePath
from types import CodeType
from typing import Any

CODING_AGENT = "coding agent"  # stands for the check of all that such agents do in one project


@dataclass(frozen=True)
class Setting:
    """What a run works under: the actor's instructions, the check and the project.

    `check` is a digest that identifies the evaluator. `model` is the reflector's, if it has one.
    """

    instructions: str = ""
    check: str = ""
    project: str = ""
    model: Any = None
    checked: bool = True

    @classmethod
    def of(cls, actor: object, evaluator: object, reflector: object, memory: object) -> "Setting":
        kind = kind_of(evaluator)
        return cls(
            instructions=_text(actor, "instructions"),
            check=digest_of(kind),
            project=_text(memory, "project"),
            model=getattr(reflector, "resolved", None),
            checked=getattr(evaluator, "gives_verdicts", True),
        )


def digest_of(kind: str) -> str:
    """Return the short digest that stands for a kind of check, or "" for none."""
    return kind and hashlib.sha256(kind.encode(errors="replace")).hexdigest()[:16]


def kind_of(evaluator: object) -> str:
    """Return what identifies an evaluator: its attribute `kind`, or else the name of its function or class.

    It is empty for a check with no rules of its own, such as a comparison with each task's answer.
    """
    kind = getattr(evaluator, "kind", None)
    if isinstance(kind, str):
        return kind
    if isinstance(evaluator, partial):
        return kind_of(evaluator.func)
    if inspect.isfunction(evaluator) or inspect.ismethod(evaluator):
        return _kind_of_code(inspect.unwrap(evaluator).__code__)
    return f"{type(evaluator).__module__}.{type(evaluator).__qualname__}"


@lru_cache(maxsize=256)
def _kind_of_code(code: CodeType) -> str:
    name = f"{PurePath(code.co_filename).name} {code.co_qualname}"
    if code.co_name != "<lambda>":
        return name
    with suppress(OSError):
        return f"{name} {inspect.getsource(code).strip()}"
    return f"{name} {code.co_code.hex()} {[value for value in code.co_consts if isinstance(value, str)]}"


def _text(part: object, name: str) -> str:
    value = getattr(part, name, "")
    if isinstance(value, str):
        return value
    return ""
