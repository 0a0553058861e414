"""The options that describe a job, for all the commands that run one. They are made from its settings."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typer import Option

from reflexion import jobs
from reflexion.cli.outputs import require_apart
from reflexion.cli.texts import names_a_file
from reflexion.core.errors import InputError
from reflexion.jobs import Job
from reflexion.jobs.template import settings_of
from reflexion.parsing.files import read_file
from reflexion.settings.about import FLAG, About

_CAPS = {"budget": " in one run.", "total": " in all."}  # how the help for each table's caps ends


@dataclass(frozen=True)
class _Setting:
    """A setting that has an option. `table` is empty for one at the top of a job file."""

    table: str
    key: str
    field: FieldInfo
    about: About

    @property
    def name(self) -> str:
        if self.table and not self.about.option_name:
            return f"{self.table}_{self.key}"
        return self.key

    @property
    def annotation(self) -> Any:
        flag = "--" + (self.about.option_name or self.name).replace("_", "-")
        help = self.about.text
        if self.table in _CAPS:
            help = help.removesuffix(".") + _CAPS[self.table]
        if self.about.option == FLAG:
            return Annotated[bool, Option(flag, help=help)]
        return _value(_kind_of(self.field.annotation), self.about.option, help, flag)


def _settings(table: type[BaseModel] = Job, table_name: str = "") -> Iterator[_Setting]:
    for key, field, about in settings_of(table):
        if isinstance(field.default, BaseModel):
            yield from _settings(type(field.default), key)
        elif about.option:
            yield _Setting(table_name, key, field, about)


def _kind_of(annotation: Any) -> Any:
    """Return the type that the command line parses a setting's value as. The job validates it further."""
    if get_origin(annotation) is list:
        return list[str]
    if annotation in (int, float):
        return annotation
    if get_args(annotation):
        return _kind_of(get_args(annotation)[0])
    return str


def _value(kind: Any, metavar: str, help: str, *names: str) -> Any:
    return Annotated[kind | None, Option(*names, metavar=metavar, help=help, show_default=False)]


_SETTINGS = {setting.name: setting for setting in _settings()}
_OPTIONS: dict[str, Any] = {
    "job": _value(Path, "FILE", "Take the settings from this job file; see init."),
    **{name: setting.annotation for name, setting in _SETTINGS.items()},
    "instructions": _value(str, "TEXT", "The actor's system message, or a file that holds it."),
    "no_memory": Annotated[bool, Option("--no-memory", help="Neither use nor keep what is learned.")],
    "column": _value(list[str], "FIELD=NAME", "The file's own name for a column, as in prompt=question."),
}
CHECKS = ("tests", "check", "suffix", "schema", "expect", "judge", "judge_threshold", "human")
FIX = ("allow", "protect", "clean")
MANY = ("concurrency", "rate", "total_tokens", "total_money", "total_seconds", "total_calls")
PRODUCTION = ("playbook", "no_check", "answer_from_memory")
_OUTPUTS = ("out", "csv", "html")
_SPECIAL = (*FIX, *MANY, *PRODUCTION, "column")


def all_but(*names: str) -> tuple[str, ...]:
    """Return the names of all job options except `names`."""
    return tuple(name for name in _OPTIONS if name not in names)


def takes_a_job(
    *, also: tuple[str, ...] = (), without: tuple[str, ...] = (), **helps: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Decorate a command, so that it takes the job's options and is passed a `Job` as its parameter `job`.

    `also` adds options that most commands lack, and `without` removes options. `helps` replaces options' help texts.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [one for one in inspect.signature(command).parameters.values() if one.name != "job"]
        names = [name for name in _OPTIONS if name not in without and (name in also or name not in _SPECIAL)]
        added = [_parameter(name, _OPTIONS[name], helps.get(name)) for name in names]

        @functools.wraps(command)
        def with_job(**given: Any) -> None:
            arguments = {one.name: given.pop(one.name) for one in own}
            job = _load(given)
            outputs = {f"--{name}": arguments[name] for name in _OUTPUTS if name in arguments}
            inputs = [value for name, value in arguments.items() if name not in _OUTPUTS]
            inputs += [given.get("job"), _instructions_file(given), job.model_dump(exclude={"task", "instructions"})]
            require_apart(outputs, inputs, arguments.get("file"))
            command(**arguments, job=job)

        keywords = [one.replace(kind=one.KEYWORD_ONLY) for one in own]
        parameters = [*keywords[:1], *added, *keywords[1:]]
        vars(with_job)["__signature__"] = inspect.Signature(parameters)
        with_job.__annotations__ = {one.name: one.annotation for one in parameters}
        return with_job

    return decorate


def _parameter(name: str, annotation: Any, help: str | None) -> inspect.Parameter:
    kind = annotation.__origin__
    option = copy(annotation.__metadata__[0])
    option.help = help or option.help
    default = False if kind is bool else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def _load(values: dict[str, Any]) -> Job:
    given: dict[str, Any] = {}
    for name, setting in _SETTINGS.items():
        value = values.get(name)
        if value is None or value is False:
            continue
        table = given.setdefault(setting.table, {}) if setting.table else given
        table[setting.key] = value
    instructions_file = _instructions_file(values)
    if instructions_file:
        given["instructions"] = read_file(instructions_file, "the instructions file").strip()
    if values.get("column"):
        given.setdefault("batch", {})["columns"] = dict(map(_column, values["column"]))
    if values.get("no_memory"):
        given["memory"] = False
    return jobs.load(values.get("job"), given)


def _instructions_file(values: dict[str, Any]) -> Path | None:
    argument = values.get("instructions")
    if argument and names_a_file(argument):
        return Path(argument)
    return None


def _column(text: str) -> tuple[str, str]:
    field, _, name = text.partition("=")
    if not name.strip():
        raise InputError(f'--column takes FIELD=NAME, as in --column prompt=question, not "{text}"')
    return field, name
