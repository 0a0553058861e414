"""Reading a job from its file and from options."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from reflexion.core.errors import InputError, did_you_mean
from reflexion.core.limits import JOB_FILE_BYTES, NESTING, TooDeep, require_shallow
from reflexion.core.text import shorten
from reflexion.jobs.job import Job
from reflexion.parsing.files import PathLike, read_file

# tomllib takes time and memory by the square of a dotted key's parts, so these are found first.
_DEEP_KEY = re.compile(
    rf"""(?m)(?:^|[\[{{,])(?:[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.){{{NESTING}}}"""
)


def load(path: PathLike | None = None, options: Mapping[str, Any] | None = None) -> Job:
    """The job in the file at `path`, with `options` on top. Paths in the file start from the file's folder."""
    if path is None:
        job = Job()
    else:
        job = _validate(_read(path), Path(path))
    given = _validate(options or {}, None)
    changes = {name: getattr(given, name) for name in given.model_fields_set}
    for table in ("budget", "total", "batch", "lessons"):
        changes[table] = getattr(job, table).model_copy(update=getattr(given, table).model_dump(exclude_unset=True))
    if "check" in changes:
        changes["check_folder"] = given.check_folder
    if "playbook" in changes and changes.get("memory") is False:
        raise InputError("--no-memory rules out a playbook; leave out one or the other")
    if "playbook" in changes:
        changes["memory"] = True
    return job.model_copy(update=changes)


def _read(path: PathLike) -> dict[str, Any]:
    text = read_file(path, "the job file", JOB_FILE_BYTES)
    name = f"the job file {path}"
    if _DEEP_KEY.search(text):
        raise TooDeep(name)
    try:
        settings = tomllib.loads(text)
    except RecursionError:
        raise TooDeep(name) from None
    except ValueError as error:
        raise InputError(f"{name} is not TOML: {shorten(str(error), 200)}") from None
    require_shallow(settings, name)
    return settings


def _validate(settings: Mapping[str, Any], file: Path | None) -> Job:
    try:
        return Job.model_validate(settings, context=file and file.parent)
    except ValidationError as errors:
        error = errors.errors()[0]
    keys = [str(key) for key in error["loc"] if isinstance(key, str) and key.isidentifier()][:2]
    option = "-".join(keys).removeprefix("lessons-").removeprefix("batch-").replace("_", "-")
    if file:
        name = f'"{".".join(keys)}" in {file}'
    else:
        name = f"--{option}"
    if error["type"] == "value_error":
        raise InputError(f"{name}: {error['ctx']['error']}")
    if error["type"] != "extra_forbidden":
        found = shorten(repr(error["input"]), 80)
        raise InputError(f"{name} {error['msg'].removeprefix('Input ')}, not {found}")
    known = [field.alias or key for key, field in Job.model_fields.items()]
    word = str(error["loc"][-1])
    if len(error["loc"]) > 1 and word in known:
        raise InputError(f"{name} is no setting; move {word} above the first [table]")
    if len(error["loc"]) > 1:
        known = list(type(getattr(Job(), keys[0])).model_fields)
    hint = did_you_mean(word.lower(), known)
    raise InputError(
        f'"{".".join(map(str, error["loc"]))}" in {file} is no setting{hint or "; reflexion init lists them"}'
    )
