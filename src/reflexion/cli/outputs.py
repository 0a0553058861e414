"""Refusing an output file that is a store, an input or another output, before anything is written."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from reflexion import folders
from reflexion.core.errors import InputError
from reflexion.parsing import commands

_SQLITE = b"SQLite format 3\0"
_SIDE_FILES = ("-wal", "-shm", "-journal")


def require_apart(outputs: Mapping[str, Path | None], inputs: Any, task_file: str | None = None) -> None:
    """Refuse an output file that is a database, an input or another output.

    `outputs` are keyed by option. `inputs` are settings of any shape; each path or word of a command in them counts.
    """
    named = {option: path for option, path in outputs.items() if path and path != Path("-")}
    if not named:
        return
    taken = []
    if task_file:
        taken = [(Path(task_file), "the task file itself")]
    taken += [(path, "a file that this command reads") for path in _paths_in(inputs)]
    taken.append((folders.home() / "reflexion.db", "the default store"))
    for option, path in named.items():
        if _is_a_database(path):
            raise InputError(f"{option} is a store or another database; name another file")
        for other, what in taken:
            if _same(path, other):
                raise InputError(f"{option} is {what}; name another file")
        taken.append((path, f"the same as {option}, and needs a file of its own"))


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, str):
        yield Path(value)
        yield Path(value.removeprefix("local:"))
        with suppress(ValueError):
            yield from (Path(word) for word in commands.split(value[:2000]) if _is_script(word, value))
    elif isinstance(value, Mapping):
        yield from _paths_in(value.values())
    elif isinstance(value, Iterable):
        for item in value:
            yield from _paths_in(item)


def _is_script(word: str, command: str) -> bool:
    with suppress(OSError, ValueError):
        return word != command and Path(word).is_file()
    return False


def _is_a_database(path: Path) -> bool:
    for ending in ("", *_SIDE_FILES):
        main = Path(str(path).removesuffix(ending))
        with suppress(OSError):
            if main.is_file():
                with main.open("rb") as file:
                    if file.read(len(_SQLITE)) == _SQLITE:
                        return True
    return False


def _same(one: Path, other: Path) -> bool:
    """Whether two paths name the same file, also through a link or if the file does not exist yet."""
    with suppress(OSError, ValueError, RuntimeError):
        other = other.expanduser()
        if one.exists() and other.exists():
            return one.is_file() and one.samefile(other)
        return one.resolve() == other.resolve()
    return False
