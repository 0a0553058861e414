"""Fingerprints, which tell whether a result came from the same job and the same task."""

import dataclasses
import hashlib
import inspect
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from reflexion.core.text import plain
from reflexion.core.values import Task
from reflexion.loop import Reflexion
from reflexion.parsing import commands

_PARTS = ("actor", "check", "reflector", "limits or playbook", "task")
# These fields say where the work is done or how long it may take, and not what the work is.
_IGNORED_FIELDS = ("cwd", "env", "sinks", "memory", "sandbox", "timeout", "model")
_SCRIPT = re.compile(r"\.(?:py|sh|bash|js|mjs|ts|rb|pl|php|jq|awk|lua|R|bat|cmd|ps1)$")
_DEEPEST = 12


def of_job(loop: Reflexion) -> str:
    # A playbook's text is part of the job. A store's lessons are not, since they change as the batch runs.
    memory = getattr(loop.memory, "digest", loop.memory is not None)
    limits = (loop.attempts, loop.window, loop.stop, loop.budget, memory)
    return ".".join(_digest(_described(part)) for part in (loop.actor, loop.evaluator, loop.reflector, limits))


def of_task(job: str, task: Task) -> str:
    images = [_digest(image.data.hex()) for image in task.images]
    parts = [task.prompt, task.target, task.user, task.tags, task.metadata, images, *task.messages]
    return f"{job}.{_digest(plain(parts))}"


def changed(old: str, new: str) -> list[str]:
    """Return the names of the parts in which two fingerprints differ."""
    digests = zip(_PARTS, old.split("."), new.split("."), strict=False)
    return [part for part, before, after in digests if before != after]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def _described(value: Any, depth: int = 0) -> Any:
    """Return a part's settings as JSON values.

    Settings at their defaults are left out, so that a release that adds a setting does not change the fingerprint.
    """
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, os.PathLike):
        return Path(value).name
    if depth > _DEEPEST:
        return None
    if isinstance(value, Mapping):
        return {
            str(key): _described(one, depth + 1) for key, one in value.items() if not str(key).startswith("_harness/")
        }
    if isinstance(value, list | tuple):
        return [_described(one, depth + 1) for one in value]
    if isinstance(value, partial):
        return _described([value.func, value.args, value.keywords], depth + 1)
    if inspect.isroutine(value) or isinstance(value, type):
        with suppress(OSError, TypeError):
            return inspect.getsource(value).strip()
        return value.__qualname__
    if hasattr(value, "complete"):
        name = getattr(value, "name", None)
        own_settings = getattr(value, "own_settings", None)
        return _described([name, own_settings] if own_settings else name, depth + 1)
    if not dataclasses.is_dataclass(value) or not getattr(value, "__dataclass_params__").frozen:  # noqa: B009
        return type(value).__qualname__  # what it holds may be state, not settings
    settings = {}
    for field in dataclasses.fields(value):
        if field.compare and field.name not in _IGNORED_FIELDS:
            setting = getattr(value, field.name)
            if not _is_default(setting, field):
                settings[field.name] = _described(setting, depth + 1)
    known = {name: _described(getattr(value, name, None), depth + 1) for name in ("resolved", "json_schema")}
    return [type(value).__qualname__, settings, known, *_scripts(value)]


def _is_default(value: Any, field: "dataclasses.Field[Any]") -> bool:
    return type(value) is type(field.default) and bool(value == field.default)


def _scripts(part: Any) -> Iterator[str]:
    """Yield the contents of the scripts that a part's command names. Other files, such as its log, are ignored."""
    command = getattr(part, "command", None)
    if not isinstance(command, str):
        return
    folder = getattr(part, "cwd", None) or ""
    if sys.platform == "win32":
        words = commands.split(command)
    else:
        words = re.findall(r"[\w./~-]+", command)
    for word in words:
        with suppress(OSError, RuntimeError):
            path = Path(folder, Path(word).expanduser())
            if path.is_file():
                with path.open("rb") as file:
                    start = file.read(2)
                    if start == b"#!" or _SCRIPT.search(word):
                        yield (start + file.read()).hex()
