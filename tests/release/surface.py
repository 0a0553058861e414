"""All that the user docs show. Run this file to add what is new to `surface.txt`; it drops nothing.

A line names a thing and its parts. A function's required parameters are one part, so that a new one shows as a break.
"""

import asyncio
import inspect
import json
import os
import pydoc
import re
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import typer
from pydantic import BaseModel
from typer.testing import CliRunner

from reflexion import cli, jobs, mcp_server
from reflexion.server import app
from reflexion.server.service import Service, Settings
from reflexion.settings.lessons import Policy
from reflexion.store import Store

FILE = Path(__file__).with_name("surface.txt")
REFERENCE = Path(__file__).parents[2] / "docs/api.md"
MODULES = re.findall(r"(?m)^## `(reflexion[\w.]*)`$", REFERENCE.read_text())
ROOT = REFERENCE.parents[1]
PAGES = [page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if page.stem != "architecture"]
CODE = re.findall(r"(?s)```.*?```|`[^`\n]+`", "\n".join(page.read_text() for page in PAGES))
SHOWN = set(re.findall(r"\w+", " ".join(CODE)))
# The docs have these words, but for something else.
INTERNAL = {
    "Brief": "after draft",
    "Budget": "reached",
    "Lessons": "storage proposals hearing for_the_unnamed",
    "Example": "bare",
    "StoredExample": "bare",
    "MCP": "connect",
    "Hosted": "endpoint own_settings may_think",
    "Local": "stream",
    "Patch": "of changes root",
    "Redactor": "within",
    "Reflexion": "resume",
    "Report": "names courses table all_errors",
    "Sandbox": "choose run_in memory_limit",
    "Shell": "answer",
    "Store": "reading writing seal unseal digest scrub",
    "StoreConformance": "lessons store",
    "Task": "question",
    "Usage": "as_replay",
}
BOOKKEEPING = ("topic", "facets", "lately", "work", "may_return")  # fields of a printed lesson or example
NOT_MADE_BY_USERS = ("Patch", "Report", "Result", "RunSummary", "StoredLesson", "Summary")


def frozen():
    lines = (line.partition(":") for line in FILE.read_text().splitlines())
    return {name: parts.split() for name, _, parts in lines}


def current():
    service = Service(Store(":memory:"), {}, Settings())
    found = {}
    for source in (python(), commands(), settings(), routes(service), tools(service), printed()):
        for name, parts in source:
            found[name] = [*dict.fromkeys([*found.get(name, ()), *parts])]
    return documented(found)


def documented(found):
    """Commands, settings, routes, tools and JSON describe themselves. Of Python, what a page names counts."""
    kept = {}
    for name, parts in found.items():
        if name.startswith("json "):
            kept[name] = [part for part in parts if part not in BOOKKEEPING]
        elif not name.startswith("reflexion."):
            kept[name] = parts
        elif name.rpartition(".")[2] in SHOWN:
            kept[name] = [part for part in parts if _is_shown(part)]
    return kept


def _is_shown(part):
    name = re.match(r"(?:\d+:|\.)?([a-z_]\w*)", part)
    return not name or part == "async" or name[1] in SHOWN


def lacking(some, others):
    """What `some` has and `others` have not."""
    whole = [name for name in some if name not in others]
    return whole + [
        f"{name}: {part}" for name in some if name in others for part in some[name] if part not in others[name]
    ]


def exported():
    for module in MODULES:
        found = pydoc.locate(module)
        yield from ((module, name, getattr(found, name)) for name in found.__all__)


def python():
    for module, name, value in exported():
        where = f"{module}.{name}"
        ours = [base for base in getattr(value, "__mro__", ()) if base.__module__.startswith("reflexion")]
        made = any("__init__" in vars(base) and not getattr(base, "_is_protocol", False) for base in ours)
        yield where, _parameters(value) if inspect.isfunction(value) or (made and name not in NOT_MADE_BY_USERS) else []
        members = {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}
        for member in sorted(members - {"resolved", *INTERNAL.get(name, "").split()}):
            if member.startswith(("_", "test_")):
                continue
            if inspect.isfunction(method := getattr(value, member, None)):
                yield f"{where}.{member}", _parameters(method)
            else:
                yield where, [f".{member}"]
    yield "reflexion.memory.Lessons", _parameters(Policy)[1:]


def _parameters(function):
    given = [one for one in inspect.signature(function).parameters.values() if not re.match("_|self$", one.name)]
    required = [one.name for one in given if one.default is one.empty and one.kind is not one.VAR_KEYWORD]
    parts = ["async"] * inspect.iscoroutinefunction(function) + [f"({','.join(required)})"]
    for place, one in enumerate(given, start=1):
        if one.default is not one.empty:
            default = repr(one.default) if re.fullmatch(r"[\w.']+|\(\)", repr(one.default)) else "..."
            parts.append(f"{place}:" * (one.kind is not one.KEYWORD_ONLY) + f"{one.name}={default}")
    return parts


def commands(command=None, name="reflexion"):
    command = command or typer.main.get_command(cli.app)
    shown = [one for one in command.params if not getattr(one, "hidden", False)]
    required = [one.opts[0] if one.opts[0].startswith("-") else "ARGUMENT" for one in shown if one.required]
    options = [option for one in shown for option in one.opts if option.startswith("-")]
    yield f"command {name}", [f"({','.join(required)})", *options]
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def settings(table=jobs.Job, name="job"):
    yield name, [field.alias or key for key, field in table.model_fields.items()]
    for key, field in table.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from settings(type(field.default), f"job [{key}]")


def routes(service):
    described = app.create(service).openapi()
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            bodies = re.findall(r"schemas/([\w-]+)", json.dumps(route).replace("schemas/HTTPValidationError", ""))
            yield f"route {method.upper()} {path}", [*(one["name"] for one in route.get("parameters", ())), *bodies]
    for name, body in described["components"]["schemas"].items():
        if "ValidationError" not in name:
            yield f"body {name}", body.get("properties", ())


def tools(service):
    for tool in asyncio.run(mcp_server.create(service.outside, None).list_tools()):
        takes = tool.input_schema
        yield f"tool {tool.name}", [f"({','.join(takes['required'])})", *takes["properties"]]
        yield f"tool {tool.name} gives", tool.output_schema["properties"]


def printed():
    """The fields that commands print, down to a depth below which they repeat those of `run`."""
    job = ("--agent", "grep -q French && echo oui || echo yes", "--check", "grep -q oui || ! echo Answer in French.")
    asked = [
        ("run", 9, "run", "Is it?", *job),
        ("batch", 1, "batch", "tasks.txt", *job),
        ("batch --out", 9, "batch", "tasks.txt", *job, "--out", "out.jsonl"),
        ("compare", 9, "compare", "tasks.txt", *job, "--arms", "feedback"),
        *((words, 9, *words.split()) for words in ("runs list", "lessons list", "stats", "token list")),
        *((words, 2, *words.split()) for words in ("runs show", "lessons show", "lessons export")),
        ("lessons forget", 1, "lessons", "forget", "--user", "nobody", "--yes"),
    ]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("tasks.txt").write_text("Is it so?")
        Path("job.toml").write_text('store = "store.db"\n[lessons]\nembedder = "none"')
        CliRunner().invoke(cli.app, ["token", "create", "--admin", "--job", "job.toml"])
        for name, depth, *arguments in asked:
            done = CliRunner().invoke(cli.app, [*arguments, "--job", "job.toml", "--json"], catch_exceptions=False)
            yield from _fields(f"json {name} ", json.loads(done.stdout), depth)
        yield "json results file", json.loads(Path("out.jsonl").read_text())


def _fields(name, value, depth):
    if isinstance(value, list):
        for item in value:
            yield from _fields(name, item, depth)
    elif isinstance(value, dict) and value and depth and not any(key[0].isdigit() for key in value):
        yield name.strip(), value
        for key in (key for key in value if key not in ("about", "stop_reasons", "by_task")):  # their keys are data
            yield from _fields(f"{name}.{key}", value[key], depth - 1)


if __name__ == "__main__":
    os.environ.pop("REFLEXION_KEY", None)
    now = current()
    if gone := lacking(frozen(), now):
        sys.exit("\n".join(["Programs that were written against a release need these:", *gone]))
    FILE.write_text("".join(f"{name}: {' '.join(parts)}".strip() + "\n" for name, parts in now.items()))
