"""A batch's results as rows for a spreadsheet."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from reflexion.batch.results import ResultEntry, ResultsFile
from reflexion.core.values import Task

_FIELDS = 200  # the most output columns; an output that would add more stays whole in one cell


def rows(results: ResultsFile, tasks: Iterable[Task]) -> Iterator[dict[str, Any]]:
    """Yield a row for each task, in order. The fields of outputs that are JSON objects get columns of their own.

    The task file's other columns come last.
    """
    columns: dict[str, None] = {}
    own_names: dict[str, None] = {}
    for task in tasks:
        if len(own_names) < _FIELDS:
            own_names |= dict.fromkeys(_own_cells(task))
        line = results.line(str(task.id))
        if line:
            cells = _cells(line["output"])
            if len(columns.keys() | cells) <= _FIELDS:
                columns |= dict.fromkeys(cells)
            else:
                columns["output"] = None
    blank = dict.fromkeys(("passed", *columns, "feedback", "attempts", "tokens", "source"), "")
    headings = _headings(own_names, taken=("id", "prompt", *blank))
    for task in tasks:
        line = results.line(str(task.id))
        row = {"id": task.id, "prompt": task.prompt, **blank}
        if line:
            row |= _outcome(line, columns)
        own = _own_cells(task)
        yield row | {heading: own.get(name, "") for name, heading in headings.items()}


def _own_cells(task: Task) -> dict[str, Any]:
    """Return what the task file said of a task, besides its id and prompt."""
    fields = {"target": task.target, "user": task.user, "tags": ";".join(task.tags) or None}
    cells = {name: value for name, value in fields.items() if value is not None}
    others = {name: "" if value is None else value for name, value in task.metadata.items() if name.strip()}
    return cells | others


def _headings(names: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """Return a heading for each of the task file's columns. A name that the table already has gets "task." in front."""
    used = {heading.casefold() for heading in taken}
    headings = {}
    for name in names:
        heading = name
        while heading.casefold() in used:
            heading = f"task.{heading}"
        used.add(heading.casefold())
        headings[name] = heading
    return headings


def _outcome(line: Mapping[str, Any], columns: Mapping[str, None]) -> dict[str, Any]:
    entry = ResultEntry.of(line)
    cells = _cells(line["output"])
    if not cells.keys() <= columns.keys():
        cells = {"output": line["output"]}
    best = {}
    if line.get("attempt") and not entry.unchecked:
        best = line["trials"][line["attempt"] - 1]
    if entry.done:
        feedback = best.get("verdict", {}).get("feedback", "")
    else:
        feedback = line["detail"]
    return {
        "passed": "" if entry.unchecked else entry.passed,
        **cells,
        "feedback": "" if entry.passed else feedback,
        "attempts": entry.attempts + entry.unchecked,
        "tokens": entry.spent.tokens,
        "source": "" if line["output"] is None else line.get("source", "agent"),
    }


def _cells(output: Any) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        fields = json.loads(output) if isinstance(output, str) else output
        if isinstance(fields, dict) and fields:
            return {f"output.{name}": "" if value is None else value for name, value in fields.items()}
    if output is None:
        return {}
    return {"output": output}
