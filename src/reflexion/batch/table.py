"""A batch's results as rows for a spreadsheet."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from reflexion.batch.results import ResultEntry, ResultsFile
from reflexion.core.values import Task

_FIELDS = 200  # past these, an output stays whole in one cell


def rows(results: ResultsFile, tasks: Iterable[Task]) -> Iterator[dict[str, Any]]:
    """A row for each task, in their order. The fields of outputs that are JSON objects get columns of their own."""
    columns: dict[str, None] = {}
    for task in tasks:
        if line := results.line(str(task.id)):
            cells = _cells(line["output"])
            columns |= dict.fromkeys(cells if len(columns.keys() | cells) <= _FIELDS else ["output"])
    blank = dict.fromkeys(("passed", *columns, "feedback", "attempts", "tokens"), "")
    for task in tasks:
        outcome = _outcome(line, columns) if (line := results.line(str(task.id))) else {}
        yield {"id": task.id, "prompt": task.prompt, **blank, **outcome}


def _outcome(line: Mapping[str, Any], columns: Mapping[str, None]) -> dict[str, Any]:
    entry, cells = ResultEntry.of(line), _cells(line["output"])
    best = line["trials"][line["attempt"] - 1] if line.get("attempt") and not entry.unchecked else {}
    feedback = best.get("verdict", {}).get("feedback", "") if entry.done else line["detail"]
    return {
        "passed": "" if entry.unchecked else entry.passed,
        **(cells if cells.keys() <= columns.keys() else {"output": line["output"]}),
        "feedback": "" if entry.passed else feedback,
        "attempts": entry.attempts + entry.unchecked,
        "tokens": entry.spent.tokens,
    }


def _cells(output: Any) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(output) if isinstance(output, str) else output, dict) and fields:
            return {f"output.{name}": "" if value is None else value for name, value in fields.items()}
    return {} if output is None else {"output": output}
