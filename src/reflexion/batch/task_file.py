"""Reading tasks from a file. All of them are validated before the first is run."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflexion.batch.disk_dict import DiskDict
from reflexion.core import conversation
from reflexion.core.errors import InputError, did_you_mean
from reflexion.core.limits import require_shallow_text
from reflexion.core.text import shorten
from reflexion.core.values import Task
from reflexion.parsing.files import PathLike
from reflexion.parsing.records import NoHeader, Row, fold, listed, read_records

_FIELDS = ("prompt", "id", "target", "user", "tags", "images", "metadata")
_MAPPING = "name the column of the tasks, as in --column prompt=question"


class TaskFile:
    """The tasks of a file as they were when it was read. They are kept on disk, and can be iterated many times."""

    def __init__(self, rows: DiskDict) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Task]:
        return (task for _, task in self.placed())

    def placed(self) -> Iterator[tuple[str, Task]]:
        """Yield `(place, task)`, where `place` names the task's file and line in messages."""
        return ((row["place"], Task(**row["fields"])) for row in self._rows.values())


def read_tasks(
    path: PathLike,
    columns: Mapping[str, str] | None = None,
    *,
    user: str | None = None,
    tags: Sequence[str] = (),
    images: Sequence[PathLike] = (),
    reshape: Callable[[Any], Any] = lambda record: record,
) -> TaskFile:
    """Read the tasks in a JSONL, JSON, CSV or TSV file, or one from each line of a text file.

    A row has `prompt` or `messages`, and may have `id` (by default its number), `target`, `user`, `tags`, `images`
    and `metadata`, which takes the other columns too. `columns` maps those names to the file's own. `user` is for rows
    that have none; `tags` and `images` are added to each. `reshape` is applied to each record first.
    """
    names = _names(columns or {})
    rows = DiskDict()
    found = set[str]()
    try:
        records = read_records(path, "the task file", [names["prompt"]], [names[field] for field in _FIELDS[1:]])
        for number, (place, record) in enumerate(records, start=1):
            try:
                fields = _fields(reshape(record), names, found)
                fields["id"] = fields["id"] or str(number)
                fields["user"] = fields["user"] or user
                fields["tags"] = [*dict.fromkeys((*tags, *fields["tags"]))]
                fields["images"] = [*map(str, images), *(_image_path(path, image) for image in fields["images"])]
                task_id = str(Task(**fields).id)
                earlier = rows.get(task_id)
                if earlier:
                    raise taken(task_id, earlier["within_file"])
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            rows.put(task_id, {"place": place, "within_file": place.within_file, "fields": fields})
    except NoHeader as error:
        raise InputError(f"{error}; {_MAPPING}") from None
    if not len(rows):
        raise InputError(f"the task file {path} holds no tasks; give it a row for each, with a prompt")
    missing = [column for column in (columns or {}).values() if fold(column) not in found]
    if missing:
        raise InputError(f'the task file {path} has no column "{missing[0]}"{did_you_mean(fold(missing[0]), found)}')
    return TaskFile(rows)


def taken(task_id: str, where: str) -> InputError:
    """Return the error for an id that the task at `where` already has."""
    return InputError(f'the id "{shorten(task_id, 80)}" is that of {where} already; give each task an id of its own')


def _names(columns: Mapping[str, str]) -> dict[str, str]:
    """Return the column name for each field. A column that is mapped to one field is not also read as another."""
    mapped = {fold(field): fold(column) for field, column in columns.items()}
    unknown = [field for field in mapped if field not in _FIELDS]
    if unknown:
        hint = did_you_mean(unknown[0], _FIELDS) or f"; write FIELD=COLUMN, where FIELD is one of {', '.join(_FIELDS)}"
        raise InputError(f'a task has no field "{unknown[0]}"{hint}')
    return {field: f"\0{field}" if field in mapped.values() else field for field in _FIELDS} | mapped


def _fields(record: Any, names: Mapping[str, str], found: set[str]) -> dict[str, Any]:
    """Return the arguments for a `Task` from one record, and add the record's column names to `found`."""
    if isinstance(record, str):
        record = {names["prompt"]: record}
    if not isinstance(record, dict):
        raise InputError(f'a task is a text or an object such as {{"prompt": "..."}}, not {_quoted(record)}')
    cells = {fold(key): value for key, value in record.items()}
    if len(cells) < len(record):
        twice = _duplicate_key(record, names.values())
        if twice:
            raise InputError(f'two keys are called "{twice}"; rename one')
    if len(found) < 1000:
        found.update(cells)
    else:
        found.update(cells.keys() & names.values())
    chat_column = names["prompt"] if names["prompt"] in cells else "messages"
    if _is_a_chat(cells.get(chat_column)):
        rest = {key: value for key, value in record.items() if fold(key) != chat_column}
        found.add(chat_column)
        return _with_a_chat(_fields(rest | {names["prompt"]: ""}, names, found), cells[chat_column])
    if names["prompt"] not in cells and not isinstance(record, Row):
        raise InputError(f'there is no "{names["prompt"]}", only {shorten(", ".join(record), 100)}; {_MAPPING}')
    given = {field: cells.get(name) for field, name in names.items()}
    others = {key: value for key, value in record.items() if fold(key) not in names.values()}
    blank = isinstance(given["target"], str) and not given["target"].strip()
    return {
        "prompt": _text(given["prompt"], "prompt"),
        "id": _text(given["id"], "id").strip(),
        "user": _text(given["user"], "user").strip(),
        "target": None if blank else given["target"],
        "tags": _texts(listed(given["tags"]), "tag"),
        "images": _texts(listed(given["images"], ";|\n"), "image"),
        "metadata": others | _metadata(given["metadata"]),
    }


def _is_a_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _with_a_chat(fields: dict[str, Any], messages: list[Any]) -> dict[str, Any]:
    """Add a conversation to a task's fields. A reply at its end is the target, unless the row has another."""
    last = messages[-1]
    if conversation.role_of(last) == "assistant" and not conversation.uses_tools(last):
        messages = messages[:-1]
        if fields["target"] is None:
            fields = fields | {"target": conversation.text_of(last)}
    return fields | {"messages": messages}


def _duplicate_key(keys: Iterable[str], wanted: Iterable[str]) -> str | None:
    folded = [fold(key) for key in keys]
    return next((name for name in wanted if folded.count(name) > 1), None)


def _text(value: Any, field: str) -> str:
    if isinstance(value, list | dict | bool):
        raise InputError(f"the {field} must be text, not {_quoted(value)}")
    if value is None:
        return ""
    return str(value)


def _texts(values: Any, field: str) -> list[str]:
    if not isinstance(values, list | tuple):
        values = [values]
    return [_text(value, field) for value in values]


def _metadata(value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        require_shallow_text(value, "the metadata")
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, dict):
        return value
    if value in (None, ""):
        return {}
    return {"metadata": value}


def _image_path(task_file: PathLike, image: str) -> str:
    """Resolve an image's path against the folder of the task file. A URL is returned as it is."""
    if "://" in image:
        return image
    path = Path(image)
    with suppress(RuntimeError, ValueError):  # "~a.png" names no user's home
        path = path.expanduser()
    return str((Path(task_file).parent / path).absolute())


def _quoted(value: Any) -> str:
    return shorten(json.dumps(value), 60)
