"""How large and how deep any input may be. `docs/limits.md` says what happens past each limit."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from reflexion.core.errors import InputError

MB = 1_000_000

NESTING = 64  # levels; the stack must also hold what jsonschema, pydantic and deepcopy make of them
TASK_CHARACTERS = 10_000_000
TASK_VALUES = 1_000_000
IMAGE_BYTES = 20 * MB
TASK_IMAGES = 100
TASK_IMAGE_BYTES = 100 * MB
REPLY_CHARACTERS = 1_000_000
COMMAND_OUTPUT_BYTES = 8 * MB
TEXT_FILE_BYTES = 10 * MB
JOB_FILE_BYTES = 1 * MB
SCHEMA_BYTES = 1 * MB
SCHEMA_BRANCHES = 10_000  # parts of a schema that apply to one value, once references are followed
SCHEMA_STEPS = 100_000  # parts that may be applied in checking one output, besides those for its length
SCHEMA_STEPS_PER_CHARACTER = 10
RECORD_CHARACTERS = 10_000_000
STREAMED_FILE_BYTES = 2_000 * MB
HELD_FILE_BYTES = 200 * MB  # of a file whose records are all in memory at once
HELD_RECORDS = 200_000
LESSON_CHARACTERS = 2_000
RESULT_LINE_BYTES = 100 * MB
REQUEST_BYTES = 1 * MB
CHAT_REQUEST_BYTES = 25 * MB  # it may hold images

_CONTAINERS = (dict, list, tuple, set, frozenset, Mapping)
_SCALARS = (str, int, float, type(None))  # ruled out first, because the test for a Mapping is slow


class TooDeep(InputError):
    def __init__(self, what: str = "it") -> None:
        super().__init__(f"{what} is nested deeper than the limit of {NESTING} levels; flatten it")


def too_large(what: str, limit: int, fix: str = "make it smaller") -> InputError:
    return InputError(f"{what} is over the limit of {limit // MB:,} MB; {fix}")


def too_long(line: int) -> InputError:
    return InputError(f"line {line}: the record is over the limit of {RECORD_CHARACTERS:,} characters; make it smaller")


def require_shallow(value: Any, what: str) -> None:
    """Refuse a value that is nested too deeply for recursive code, such as one that contains itself."""
    level: Iterable[Any] = [value]
    for _ in range(NESTING + 1):
        containers = {id(one): one for one in _containers(level)}
        if not containers:
            return
        level = chain.from_iterable(one.values() if _has_keys(one) else one for one in containers.values())
    raise TooDeep(what)


def require_task_size(*fields: Any) -> None:
    """Refuse a task whose fields are too large or too deep.

    A value that is held in several places counts for each, as it does once it is written out.
    """
    level = list(fields)
    characters = 0
    values = 0
    for _ in range(NESTING):
        characters += sum(len(one) for one in level if isinstance(one, str | bytes))
        if characters > TASK_CHARACTERS:
            raise InputError(
                f"the task is over the limit of {TASK_CHARACTERS:,} characters; shorten its prompt, target or metadata"
            )
        containers = list(_containers(level))
        if not containers:
            return
        values += sum(map(len, containers))
        if values > TASK_VALUES:
            raise InputError(f"the task is over the limit of {TASK_VALUES:,} values; shorten its target or metadata")
        level = [item for one in containers for item in (chain(one, one.values()) if _has_keys(one) else one)]
    raise TooDeep("the task")


def _containers(values: Iterable[Any]) -> Iterator[Any]:
    return (one for one in values if not isinstance(one, _SCALARS) and isinstance(one, _CONTAINERS))


def _has_keys(container: Any) -> bool:
    return not isinstance(container, list) and isinstance(container, Mapping)


def parse_json(text: str | bytes, what: str = "it", **options: Any) -> Any:
    """Parse JSON like `json.loads`, but raise `TooDeep` if it is nested past the limit."""
    try:
        value = json.loads(text, **options)
    except RecursionError:
        raise TooDeep(what) from None
    require_shallow(value, what)
    return value


def require_shallow_text(text: str | bytes, what: str) -> None:
    """Refuse JSON that is nested too deeply. Any other text passes."""
    try:
        parse_json(text, what)
    except TooDeep:
        raise
    except ValueError:
        pass
