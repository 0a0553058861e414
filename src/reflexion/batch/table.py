"""A batch's results as rows for a spreadsheet."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from reflexion.batch.results import ResultEntry, ResultsFile
from reflexion.core.values import Task

_FIELDS = 200  # the most output columns; an output that would add more stays whole in one cell


def rows(results: ResultsFile, tasks: Iterable[Task]) -> Iterator[dict[str, Any]]:
    """Yield a row for each task, in order. The fields of outputs that are JSON objects get columns of their own."""
    columns: dict[str, None] = {}
    for task in tasks:
        line = results.line(str(task.id))
        if line:
            cells = _cells(line["output"])
            if len(columns.keys() | cells) <= _FIELDS:
                columns |= dict.fromkeys(cells)
            else:
                columns["output"] = None
    blank = dict.fromkeys(("passed", *columns, "feedback", "attempts", "tokens"), "")
    for task in tasks:
        line = results.line(str(task.id))
        row = {"id": task.id, "prompt": task.prompt, **blank}
        if line:
            row |= _outcome(line, columns)
        yield row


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
    }


def _cells(output: Any) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        fields = json.loads(output) if isinstance(output, str) else output
        if isinstance(fields, dict) and fields:
            return {f"output.{name}": "" if value is None else value for name, value in fields.items()}
    if output is None:
        return {}
    return {"output": output}
