"""Reading the rows to learn from, whether the file holds labels, chats or a log."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from reflexion.batch.task_file import read_tasks
from reflexion.core.errors import InputError, did_you_mean
from reflexion.core.limits import HELD_RECORDS
from reflexion.core.text import as_text
from reflexion.core.values import Task
from reflexion.learn import chats, labels
from reflexion.learn.grades import is_good
from reflexion.parsing.files import PathLike
from reflexion.parsing.records import Row as TableRow
from reflexion.parsing.records import fold

# What each of a log's columns may be called, unless --column names it.
_LOG_COLUMNS = {
    "output": ("output", "response"),
    "grade": ("grade", "passed", "rating", "score"),
    "comment": ("comment", "feedback"),
    "correction": ("correction", "corrected"),
}
_NO_VALUE = ("nan", "null", "n/a", "-")  # how exports write an empty cell
_LABELS = ("label", "ideal", "answer", "completion", "expected")


@dataclass(frozen=True)
class TrainingRow:
    """A row to learn from. The task's `target` is the confirmed answer, if any. `rejected` is a wrong output."""

    task: Task
    rejected: str = ""
    comment: str = ""

    @property
    def answer(self) -> str:
        """The confirmed answer as text, or "". If several are accepted, it is the first."""
        target = self.task.target
        if isinstance(target, list) and target and all(isinstance(one, str) for one in target):
            target = target[0]
        return as_text(target).strip()


@dataclass
class TrainingRows:
    """A file's rows. `instructions` is the system message that all chats share. `left_out` counts rows by reason."""

    rows: list[TrainingRow] = field(default_factory=list)
    instructions: str = ""
    left_out: Counter[str] = field(default_factory=Counter)


def read_rows(path: PathLike, columns: Mapping[str, str]) -> TrainingRows:
    """Read the rows of a file. `columns` maps the fields of a task, and of a log, to the file's column names."""
    log_names = {fold(name): fold(column) for name, column in columns.items() if fold(name) in _LOG_COLUMNS}
    task_names = {name: column for name, column in columns.items() if fold(name) not in _LOG_COLUMNS}
    tasks = read_tasks(path, task_names, reshape=chats.as_a_task if task_names else _with_a_prompt)
    if len(tasks) > HELD_RECORDS:
        raise InputError(f"{path} is over the limit of {HELD_RECORDS:,} rows; learn from a sample of it")
    found = TrainingRows()
    seen: set[str] = set()
    for place, task in tasks.placed():
        cells = {fold(name): value for name, value in task.metadata.items()}
        seen.update(cells)
        if task.images or cells.get(fold(chats.UNUSABLE)):
            found.left_out["with images or tool calls"] += 1
            continue
        try:
            row = _row(task, cells, log_names)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if labels.is_a_spreadsheet_error(row.answer):
            found.left_out["whose answer is a spreadsheet error, such as #N/A"] += 1
        else:
            found.rows.append(row)
    for column in log_names.values():
        if column not in seen:
            raise InputError(f'{path} has no column "{column}"{did_you_mean(column, seen)}')
    _take_instructions(found)
    _merge_repeats(found)
    return found


def _with_a_prompt(record: Any) -> Any:
    """Turn a chat into a task, and rename `input` to `prompt`, since logs and evals call it that."""
    record = chats.as_a_task(record)
    if isinstance(record, dict) and not isinstance(record, TableRow) and "input" in record and "prompt" not in record:
        return {"prompt" if name == "input" else name: value for name, value in record.items()}
    return record


def _row(task: Task, cells: Mapping[str, Any], names: Mapping[str, str]) -> TrainingRow:
    log = {}
    for name, candidates in _LOG_COLUMNS.items():
        if name in names:
            candidates = (names[name],)
        present = [column for column in candidates if column in cells]
        if present:
            log[name] = cells[present[0]]
    reply = as_text(cells.get(fold(chats.REPLY))).strip()
    has_a_judgement = bool(log.keys() - {"output"})
    if "output" not in log and not (reply and has_a_judgement):
        if task.target is None and "correction" not in log and "grade" in log:
            raise InputError('there is a grade, but no "output"; name its column, as in --column output=reply')
        target = _label(task, cells, log) or reply or None
        return TrainingRow(replace(task, target=target), comment=_text(log, "comment"))
    output = _text(log, "output") or reply
    was_good = is_good(_text(log, "grade"))
    answer = _text(log, "correction") or task.target
    if answer is None and not has_a_judgement:
        answer = _label(task, cells, log)
    if answer is None and was_good:
        answer = output or None
    is_rejected = as_text(answer).strip() != output and (answer is not None or was_good is False)
    if was_good and not is_rejected:
        return TrainingRow(replace(task, target=answer))  # its comment is praise
    comment = _text(log, "comment")
    return TrainingRow(replace(task, target=answer), output if is_rejected or comment else "", comment)


def _label(task: Task, cells: Mapping[str, Any], log: Mapping[str, Any]) -> Any:
    """Return the row's right answer, or None. Numbers and booleans become text, so that 0 and false count as labels."""
    label = _text(log, "correction") or task.target
    if label is None:
        columns = [name for name in _LABELS if name in cells]
        if len(columns) > 1:
            raise InputError(
                f'"{columns[0]}" or "{columns[1]}" may be the right answer; say which: --column target=...'
            )
        label = cells[columns[0]] if columns else None
    if isinstance(label, float) and math.isnan(label):
        return None
    if isinstance(label, list | dict) and label:
        return label
    return as_text(label).strip() or None


def _text(log: Mapping[str, Any], name: str) -> str:
    text = as_text(log.get(name)).strip()
    if name != "output" and text.casefold() in _NO_VALUE:
        return ""
    return text


def _take_instructions(found: TrainingRows) -> None:
    """Use the chats' system message as the instructions. If the messages differ, prefix each to its own prompt."""
    messages = {row.task.metadata.get(chats.SYSTEM, "") for row in found.rows}
    if len(messages) == 1:
        found.instructions = messages.pop().strip()
        return
    for number, row in enumerate(found.rows):
        prompt = f"{row.task.metadata.get(chats.SYSTEM, '')}\n\n{row.task.prompt}".strip()
        found.rows[number] = replace(row, task=replace(row.task, prompt=prompt))


def _merge_repeats(found: TrainingRows) -> None:
    """Keep one row for a task that is answered several times: a correction, else the commonest, else the last."""
    by_task = defaultdict(list)
    for number, row in enumerate(found.rows):
        if row.answer:
            by_task[" ".join(row.task.prompt.split())].append(number)
    dropped = set()
    for numbers in by_task.values():
        counts = Counter(found.rows[number].answer for number in numbers)
        ranks = [(bool(found.rows[one].rejected), counts[found.rows[one].answer], one) for one in numbers]
        kept = max(ranks)[-1]
        for number in set(numbers) - {kept}:
            if found.rows[number].answer == found.rows[kept].answer:
                found.left_out["that repeat another"] += 1
            else:
                found.left_out["whose task has another answer elsewhere"] += 1
            dropped.add(number)
    found.rows = [row for number, row in enumerate(found.rows) if number not in dropped]
