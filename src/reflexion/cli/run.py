"""`reflexion run`"""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from reflexion.cli import options
from reflexion.cli.story import Status, Story, print_ending
from reflexion.cli.terminal import err, print_json, print_result
from reflexion.core.errors import InputError
from reflexion.core.files import read_file, read_stream
from reflexion.core.result import Result
from reflexion.core.text import as_text
from reflexion.core.values import Task


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


def run(
    task: Annotated[str | None, Argument(help="The task, a file that holds it, or - for standard input.")] = None,
    job: Annotated[Path | None, _option("FILE", "Take the settings from this job file; see init.")] = None,
    model: Annotated[str | None, _option("M", "provider:name, local, local:REPO or local:FILE.gguf.")] = None,
    base_url: Annotated[str | None, _option("URL", "An OpenAI-compatible server, for bare model names.")] = None,
    tests: Annotated[list[str] | None, _option("FILE", "Check with a pytest file or bare asserts.")] = None,
    check: Annotated[
        list[str] | None, _option("CMD", "Check with a command: output on stdin, or as the file {}.")
    ] = None,
    schema: Annotated[str | None, _option("FILE", "Check with a JSON Schema.")] = None,
    expect: Annotated[str | None, _option("TEXT", "Check against this answer.")] = None,
    reflect: Annotated[str | None, _option("HOW", "critic (the default), feedback, rules or retry.")] = None,
    critic: Annotated[str | None, _option("M", "Another model for the critic.")] = None,
    attempts: Annotated[int | None, _option("N", "The most attempts; 3 by default.")] = None,
    instructions: Annotated[str | None, _option("TEXT", "The actor's system message.")] = None,
    chain_of_thought: Annotated[bool, Option("--chain-of-thought", help="Ask for reasoning first.")] = False,
    extract: Annotated[
        str | None, _option("WHAT", "The answer in a reply: auto, python, json, answer or text.")
    ] = None,
    seed: Annotated[int | None, _option("N", "Make sampling repeatable.")] = None,
    context: Annotated[int | None, _option("TOKENS", "The model's window; longer prompts are cut to fit.")] = None,
    budget_tokens: Annotated[int | None, _option("N", "Stop after this many tokens.")] = None,
    budget_money: Annotated[float | None, _option("USD", "Stop after this much money.")] = None,
    budget_seconds: Annotated[float | None, _option("S", "Stop after this long.")] = None,
    budget_calls: Annotated[int | None, _option("N", "Stop after this many model calls.")] = None,
    sandbox: Annotated[
        str | None, _option("NAME", "auto, bubblewrap, landlock, seatbelt; none is unprotected.")
    ] = None,
    user: options.User = None,
    no_memory: Annotated[bool, Option("--no-memory", help="Neither recall nor keep lessons.")] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Attempt a task until it passes its checks. The best output goes to standard output."""
    given = {name: value for name, value in locals().items() if value is not None and value is not False}
    from reflexion import jobs
    from reflexion.journal import Journal
    from reflexion.store import Store

    settings = {name: value for name, value in given.items() if name in (*jobs.Job.model_fields, "schema")}
    settings["budget"] = {name.removeprefix("budget_"): given[name] for name in given if name.startswith("budget_")}
    plan = jobs.load(job, settings | ({"memory": False} if no_memory else {}))
    prompt = plan.task if task is None and plan.task else _read_task(task)
    kept = Store(plan.store)
    loop = jobs.build(
        plan, memory=jobs.lessons(plan, kept) if plan.memory else None, sinks=[Journal(kept), Story(err), Status(err)]
    )
    try:
        result = loop.run_sync(Task(prompt, user=plan.user, tags=plan.tags))
    except (Exception, KeyboardInterrupt) as error:
        partial = getattr(error, "result", None)
        if partial and (partial.trials or partial.spent.calls or isinstance(error, KeyboardInterrupt)):
            _report(partial, as_json)
        raise
    _report(result, as_json)
    raise Exit(0 if result.passed else 1)


def _read_task(argument: str | None) -> str:
    if argument is None and sys.stdin.isatty():
        raise InputError("no task is given; pass it as text, as a file, or on standard input")
    if argument is None or argument == "-":
        return read_stream(sys.stdin.buffer, "standard input").strip()
    looks_like_file = re.fullmatch(r"\S+\.(?:txt|md|markdown|rst|prompt|eml)", argument, re.IGNORECASE)
    # Unlike pathlib, os.path answers False for a text that is too long to be a path.
    if looks_like_file or (os.path.exists(argument) and ("/" in argument or not Path(argument).is_dir())):  # noqa: PTH110
        return read_file(argument, "the task file").strip()
    return argument


def _report(result: Result, as_json: bool) -> None:
    print_ending(err, result, escalate=True)
    if as_json:
        print_json(result.to_dict())
    elif result.output is not None and (result.passed or not sys.stdout.isatty()):  # the escalation has shown it
        print_result(as_text(result.output))
