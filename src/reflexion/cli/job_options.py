"""The options that describe a job, declared once for all the commands that run one."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from reflexion.cli import options
from reflexion.cli.outputs import require_apart
from reflexion.core.errors import InputError

if TYPE_CHECKING:
    from reflexion.jobs import Job


def _value(kind: Any, metavar: str, help: str, *names: str) -> Any:
    return Annotated[kind | None, Option(*names, metavar=metavar, help=help, show_default=False)]


def _flag(name: str, help: str) -> Any:
    return Annotated[bool, Option(name, help=help)]


_OPTIONS: dict[str, Any] = {
    "job": _value(Path, "FILE", "Take the settings from this job file; see init."),
    "model": _value(str, "M", "provider:name, local, local:REPO or local:FILE.gguf."),
    "agent": _value(str, "CMD", "A command as the agent: brief on stdin, or as the file {}."),
    "base_url": _value(str, "URL", "An OpenAI-compatible server, for bare model names."),
    "tests": _value(list[str], "FILE", "Check with a pytest file or bare asserts."),
    "check": _value(list[str], "CMD", "Check with a command: output on stdin, or as the file {}."),
    "schema": _value(str, "FILE", "Check with a JSON Schema."),
    "expect": _value(str, "TEXT", "Check against this answer."),
    "judge": _value(list[str], "CRITERIA", "Have a model judge by this; repeat it for several criteria."),
    "judge_model": _value(str, "M", "Another model for the judge."),
    "judge_threshold": _value(float, "0..1", "Score the criteria, and pass from this mean on."),
    "human": _flag("--human", "Give the verdict yourself, at the terminal."),
    "no_check": _flag("--no-check", "Answer once, with no check."),
    "allow": _value(list[str], "GLOB", "Tests or settings that the agent may change."),
    "protect": _value(list[str], "GLOB", "Further files that the agent may not change."),
    "clean": _flag("--clean", "Start each attempt from the project as it is."),
    "images": _value(list[str], "FILE", "An image that belongs to the task.", "--image"),
    "reflect": _value(str, "HOW", "auto (the default), feedback, critic, panel, rules or retry."),
    "critic": _value(str, "M", "Another model for the critic."),
    "attempts": _value(int, "N", "The most attempts; 3 by default."),
    "instructions": _value(str, "TEXT", "The actor's system message."),
    "chain_of_thought": _flag("--chain-of-thought", "Ask for reasoning first."),
    "extract": _value(str, "WHAT", "The answer in a reply: auto, python, json, answer or text."),
    "seed": _value(int, "N", "Make sampling repeatable."),
    "max_tokens": _value(int, "N", "The actor's longest reply."),
    "context": _value(int, "TOKENS", "The model's window; longer prompts are cut to fit."),
    "check_timeout": _value(float, "S", "The longest that a check may take."),
    "pass_env": _value(list[str], "NAME", "A key's variable that --check and --agent may have."),
    "budget_tokens": _value(int, "N", "Stop a run after this many tokens."),
    "budget_money": _value(float, "USD", "Stop a run after this much money."),
    "budget_seconds": _value(float, "S", "Stop a run after this long."),
    "budget_calls": _value(int, "N", "Stop a run after this many model calls."),
    "cache": _flag("--cache", "Keep the model's replies, so that a rerun costs nothing."),
    "column": _value(list[str], "FIELD=NAME", "The file's own name for a column, as in prompt=question."),
    "concurrency": _value(int, "N", "Tasks under way at once; 4 by default, 1 with the local model."),
    "rate": _value(float, "N", "The most model calls a minute."),
    "total_tokens": _value(int, "N", "Stop after this many tokens in all."),
    "total_money": _value(float, "USD", "Stop after this much money in all."),
    "total_seconds": _value(float, "S", "Stop after this long in all."),
    "total_calls": _value(int, "N", "Stop after this many model calls in all."),
    "sandbox": _value(str, "NAME", "auto, bubblewrap, landlock, seatbelt; none is unprotected."),
    "user": options.User,
    "no_memory": _flag("--no-memory", "Neither use nor keep what is learned."),
    "playbook": options.Playbook,
    "answer_from_memory": _value(float, "0..1", "Answer with no model call where that is right this often."),
    "store": options.Store,
    "project": options.Project,
}
CHECKS = ("tests", "check", "schema", "expect", "judge", "judge_threshold", "human")
FIX = ("allow", "protect", "clean")
MANY = ("concurrency", "rate", "total_tokens", "total_money", "total_seconds", "total_calls")
PRODUCTION = ("playbook", "no_check", "answer_from_memory")
_OUTPUTS = ("out", "csv", "html")
_SPECIAL = (*FIX, *MANY, *PRODUCTION, "column")


def all_but(*names: str) -> tuple[str, ...]:
    return tuple(name for name in _OPTIONS if name not in names)


def takes_a_job(
    *, also: tuple[str, ...] = (), without: tuple[str, ...] = (), **helps: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command the job's options in place of its parameter `job`. `helps` rewords some for that command."""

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
            inputs += [given.get("job"), job.model_dump(exclude={"task", "instructions"})]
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
    from reflexion import jobs

    given = {name: value for name, value in values.items() if value is not None and value is not False}
    tables = {
        table: {name.partition("_")[2]: given.pop(name) for name in list(given) if name.startswith(f"{table}_")}
        for table in ("budget", "total")
    }
    tables["batch"] = {name: given.pop(name) for name in ("concurrency", "rate") if name in given}
    columns = given.pop("column", None)
    if columns:
        tables["batch"]["columns"] = dict(map(_column, columns))
    memory = {}
    if given.pop("no_memory", False):
        memory = {"memory": False}
    return jobs.load(given.pop("job", None), given | memory | tables)


def _column(text: str) -> tuple[str, str]:
    field, _, name = text.partition("=")
    if not name.strip():
        raise InputError(f'--column takes FIELD=NAME, as in --column prompt=question, not "{text}"')
    return field, name
