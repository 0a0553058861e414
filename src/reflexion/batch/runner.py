"""`Batch`, which runs one loop on many tasks, and its `Summary`."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from reflexion.batch import fingerprint, loading
from reflexion.batch.results import ResultEntry, ResultsFile, line_of, open_results
from reflexion.batch.scheduling import BatchOptions
from reflexion.batch.work_items import ONLY_ARM, History, WorkItem
from reflexion.core.budget import NOTHING, Usage
from reflexion.core.errors import InputError
from reflexion.core.result import Result, result_of
from reflexion.core.threads import call, wait_for
from reflexion.core.values import Task
from reflexion.parsing.files import PathLike


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The progress of a batch. The counts and `spent` include the `resumed` tasks, which were done before this call.

    `tasks` is None while a generator is still giving them. `stopped` says why any were left undone. `unchecked` tasks
    were answered with no check, and have neither passed nor failed. `from_memory` counts those that no agent saw.
    """

    tasks: int | None = None
    passed: int = 0
    first_try: int = 0
    failed: int = 0
    errors: int = 0
    resumed: int = 0
    spent: Usage = NOTHING
    stopped: str = ""
    unchecked: int = 0
    from_memory: int = 0

    @property
    def finished(self) -> int:
        return self.passed + self.failed + self.errors + self.unchecked


@dataclass(frozen=True)
class Batch(BatchOptions):
    """Runs `loop` on many tasks, `concurrency` at a time, at no more than `rate` model calls a minute.

    `budget` is for all of them together. One task's error is that task's result. A dead key, or ten errors in a row,
    ends the batch and is raised.
    """

    async def run(
        self,
        tasks: loading.Tasks,
        *,
        out: PathLike | None = None,
        accept_changes: bool = False,
        on_result: Callable[[Result], object] | None = None,
        on_progress: Callable[[Summary], object] | None = None,
    ) -> Summary:
        """Run the loop on `tasks`: the path of a task file, or any iterable of texts or `Task`s.

        Results are not kept in memory. Each is passed to `on_result`, and added to the file `out`, from which the same
        call resumes. That file is refused if the job or a task has changed since it was written. With `accept_changes`,
        it is accepted, and only the changed tasks run again.
        """
        tasks = await call(loading.open_tasks, tasks)
        with open_results(out) if out is not None else nullcontext() as results:
            return await _BatchRun(self, results, accept_changes, on_result, on_progress).run(tasks)

    def run_sync(self, tasks: loading.Tasks, **options: Any) -> Summary:
        """Call `run` and block until it ends. This works under a running event loop too."""
        return wait_for(self.run(tasks, **options))


class _BatchRun:
    """The state of one call of `Batch.run`."""

    def __init__(
        self,
        batch: Batch,
        results: ResultsFile | None,
        accept_changes: bool,
        on_result: Callable[[Result], object] | None,
        on_progress: Callable[[Summary], object] | None,
    ) -> None:
        self._loop = batch.loop
        self._results = results
        self._accept_changes = accept_changes
        self._on_result = on_result
        self._on_progress = on_progress
        self._job = fingerprint.of_job(batch.loop)
        spent = results.spent() if results else NOTHING
        if results and spent.cost is None and batch.budget and batch.budget.money:
            raise InputError(f"a money cap cannot count the results in {results.path}, which have no price; cap tokens")
        self._executor = batch._executor({ONLY_ARM: batch.loop}, spent)
        self._summary = Summary()

    async def run(self, tasks: Iterable[str | Task]) -> Summary:
        once_only = isinstance(tasks, Iterator)
        if not once_only:
            with self._executor.pool.shared():
                for place, task in self._pending(tasks, count=True):
                    await loading.check_task(self._loop, place, task)
        self._report()
        items = (self._item(task) for _, task in self._pending(tasks, count=once_only))
        await self._executor.do(items, self._record_result)
        if self._summary.finished != self._summary.tasks:
            self._summary = replace(self._summary, stopped=self._executor.stopped)
        elif not self._summary.errors:
            await self._executor.clean_up()
        self._report()
        if self._executor.fatal:
            raise self._executor.fatal
        return self._summary

    def _pending(self, tasks: Iterable[str | Task], *, count: bool) -> Iterator[tuple[str, Task]]:
        """Yield the tasks that still need a run. With `count`, add the others to the summary."""
        total = 0
        for total, (place, task) in enumerate(loading.with_places(tasks), start=1):  # noqa: B007
            entry = self._entry(task)
            if not entry or not entry.done or not self._is_still_valid(entry, place, task):
                yield place, task
            elif count:
                self._count(entry, resumed=True)
        self._summary = replace(self._summary, tasks=total)

    def _entry(self, task: Task) -> ResultEntry | None:
        if not self._results:
            return None
        return self._results.get(str(task.id))

    def _is_still_valid(self, entry: ResultEntry, place: str, task: Task) -> bool:
        """Whether an earlier result may be kept."""
        changed = fingerprint.changed(entry.fingerprint, fingerprint.of_task(self._job, task))
        if changed and self._results and not self._accept_changes:
            if changed == ["task"]:
                what = f"{place}: the task"
            else:
                what = f"the job's {' and '.join(changed[:4])}"
            raise InputError(
                f"{what} changed since {self._results.path} was written; name another file with --out to start afresh,"
                " or go on with --accept-changes, which keeps the results of unchanged tasks"
            )
        return "task" not in changed

    def _item(self, task: Task) -> WorkItem:
        earlier = self._entry(task)
        return WorkItem(task, suspect=bool(earlier and earlier.error))

    async def _record_result(self, item: WorkItem, histories: Sequence[History]) -> None:
        task = item.task
        result = replace(result_of(histories[0]), task=task)
        line = line_of(result, fingerprint.of_task(self._job, task), self._entry(task))
        entry = ResultEntry.of(line)
        if not (entry.done or entry.error or result.trials or result.spent.calls):
            return
        if entry.error and not self._executor.fatal:
            logging.getLogger("reflexion").warning("task %s ended in an error: %s", task.id, result.detail)
        if self._results:
            self._results.add(line)
        self._count(entry)
        if self._on_result:
            self._on_result(result)
        self._report()

    def _count(self, entry: ResultEntry, *, resumed: bool = False) -> None:
        now = self._summary
        self._summary = replace(
            now,
            passed=now.passed + entry.passed,
            first_try=now.first_try + (entry.passed and entry.attempts == 1),
            failed=now.failed + (entry.done and not entry.passed and not entry.unchecked),
            unchecked=now.unchecked + entry.unchecked,
            from_memory=now.from_memory + entry.from_memory,
            errors=now.errors + entry.error,
            resumed=now.resumed + resumed,
        )

    def _report(self) -> None:
        self._summary = replace(self._summary, spent=self._executor.pool.spent)
        if self._on_progress:
            self._on_progress(self._summary)
