"""The results file: a line for each task, written as it finishes, from which a batch resumes."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from reflexion.batch.disk_dict import DiskDict
from reflexion.batch.locking import try_to_lock
from reflexion.batch.work_items import is_settled
from reflexion.core.ambient import warn
from reflexion.core.budget import NOTHING, Usage, usage_of
from reflexion.core.errors import InputError, StoreError
from reflexion.core.limits import MB, RESULT_LINE_BYTES, too_large
from reflexion.core.result import UNCHECKED, Result
from reflexion.core.text import plain
from reflexion.folders import private_opener
from reflexion.parsing.files import PathLike


def line_of(result: Result, fingerprint: str, earlier: ResultEntry | None) -> dict[str, Any]:
    """Return the line of the results file for `result`. `earlier` is the task's previous entry, if any.

    A run that an error or the total budget ended is not `done`, and is run again when the batch resumes.
    """
    done = is_settled(result)
    before = plain(earlier and earlier.spent)
    if earlier and earlier.run_id == result.run_id:  # a fleet resumed this run, so its usage includes the earlier one
        before = earlier.spent_before
    return {"id": result.task.id, **result.to_dict(), "done": done, "fingerprint": fingerprint, "spent_before": before}


@dataclass(frozen=True)
class ResultEntry:
    """What a batch needs to know of a line of the results file. `spent` includes the task's earlier runs."""

    fingerprint: str
    done: bool
    passed: bool
    attempts: int
    error: bool
    spent: Usage
    run_id: str
    spent_before: Any
    unchecked: bool
    from_memory: bool

    @classmethod
    def of(cls, line: Mapping[str, Any]) -> ResultEntry:
        spent = sum((usage_of(usage) for usage in (*line["usage"].values(), line["spent_before"]) if usage), NOTHING)
        return cls(
            fingerprint=str(line["fingerprint"]),
            done=line["done"],
            passed=line["passed"],
            attempts=len(line["trials"]),
            error=line["stop_reason"] == "error",
            spent=spent,
            run_id=line["run_id"],
            spent_before=line["spent_before"],
            unchecked=line["stop_reason"] == UNCHECKED,
            from_memory=line.get("source") == "memory",
        )


class ResultsFile:
    """An open results file, with an index of the offset and the entry of each task's latest line."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        self._file = file
        self._index = DiskDict()
        self._outdated = False

    def spent(self) -> Usage:
        return sum((usage_of(entry["spent"]) for _, entry in self._index.values()), NOTHING)

    def get(self, task_id: str) -> ResultEntry | None:
        known = self._index.get(task_id)
        if not known:
            return None
        return ResultEntry(**{**known[1], "spent": usage_of(known[1]["spent"])})

    def line(self, task_id: str) -> dict[str, Any] | None:
        known = self._index.get(task_id)
        if not known:
            return None
        self._file.seek(known[0])
        return dict(json.loads(self._file.readline()))

    def add(self, line: Mapping[str, Any]) -> None:
        self._add_to_index(self._append(_encoded(line)), line)

    def read(self) -> None:
        """Index the lines that the file already has. Drop a last line that a killed process left incomplete."""
        start = 0
        self._file.seek(start)
        for number, raw in enumerate(iter(lambda: self._file.readline(RESULT_LINE_BYTES + 1), b""), start=1):
            if len(raw) > RESULT_LINE_BYTES:
                raise too_large(
                    f"{self.path}, line {number}: the line", RESULT_LINE_BYTES, "name another file with --out"
                )
            try:
                if raw.strip():
                    self._add_to_index(start, json.loads(raw))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError, MemoryError) as error:
                ours = b'{"id": '.startswith(raw[:7]) and (number > 1 or b'"passed": ' in raw or len(raw) < 30)
                if raw.endswith(b"\n") or not isinstance(error, json.JSONDecodeError) or not ours:
                    raise InputError(
                        f"{self.path}, line {number}: this is no result of a batch, so the file is left as it is;"
                        " name another with --out"
                    ) from None
                self._file.truncate(start)
                return
            start += len(raw)
            if not raw.endswith(b"\n"):
                self._append(b"\n")
                return

    def compact(self) -> None:
        """Rewrite the file without the older lines of tasks that were run again. Call this last."""
        if not self._outdated:
            return
        draft = self.path.with_name(f".{self.path.name}.new")
        try:
            with open(draft, "wb", opener=private_opener) as copy:
                for start, _ in self._index.values():
                    self._file.seek(start)
                    copy.write(self._file.readline())
                copy.flush()
                os.fsync(copy.fileno())
            shutil.copymode(self.path, draft)
            if sys.platform == "win32":  # an open file cannot be replaced there
                self._file.close()
            draft.replace(self.path)
        except OSError:
            draft.unlink(missing_ok=True)  # the file is whole as it is, and a task's last line counts

    def _append(self, data: bytes) -> int:
        """Append `data`, and return its offset.

        This bypasses the file's buffer, which after a failed write would fail again when the file is closed.
        """
        start = self._file.seek(0, os.SEEK_END)
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[os.write(self._file.fileno(), rest) :]
        except OSError as error:
            with suppress(OSError):
                self._file.truncate(start)  # otherwise a later line would be joined to this fragment
            raise StoreError(f"{self.path} cannot be written: {error.strerror}; make room, and run again") from None
        return start

    def _add_to_index(self, start: int, line: Mapping[str, Any]) -> None:
        task_id = str(line["id"])
        self._outdated |= self._index.get(task_id) is not None
        self._index.put(task_id, (start, plain(ResultEntry.of(line))))


def _encoded(line: Mapping[str, Any]) -> bytes:
    """Encode a line. If it is too long to be read back, drop its trials' contents, and then its other texts."""
    trials: dict[str, Any] = {"trials": [{}] * len(line["trials"])}
    texts: dict[str, Any] = {"output": None, "detail": "", "escalation": None, "reflections": []}
    for dropped in ({}, trials, trials | texts):
        text = json.dumps({**line, **dropped}) + "\n"
        if len(text) <= RESULT_LINE_BYTES:
            break
    if dropped:
        warn(
            f"the result of task {line['id']} is over the limit of {RESULT_LINE_BYTES // MB} MB,"
            f" and is written without its {', '.join(dropped)}"
        )
    return text.encode()


@contextmanager
def open_results(location: PathLike) -> Iterator[ResultsFile]:
    """Open and index a results file, and lock it against a second batch. A new file is private to its owner."""
    path = Path(location).expanduser()
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise InputError(
            f"results are written as JSON Lines; name the file {path.stem}.jsonl, and add --csv for a table"
        )
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is no ordinary file, so a batch could not resume from it; name a file")
    try:
        file = open(path, "a+b", opener=private_opener)  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None
    with file:
        if not try_to_lock(file):
            raise InputError(f"another batch is writing {path}; wait for it, or name another file")
        results = ResultsFile(path.resolve() if path.is_symlink() else path, file)
        results.read()
        try:
            yield results
        finally:
            results.compact()
