"""`reflexion batch`"""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from reflexion import jobs
from reflexion.cli import fleet, options
from reflexion.cli.job_options import MANY, PRODUCTION, takes_a_job
from reflexion.cli.learned import Learned
from reflexion.cli.stored import write_records
from reflexion.cli.terminal import err, print_json, styled
from reflexion.core.budget import Budget
from reflexion.core.errors import InputError
from reflexion.core.result import Result
from reflexion.core.text import plain, plural, shorten
from reflexion.parsing.files import require_writable

if TYPE_CHECKING:
    from reflexion.batch import Summary
    from reflexion.jobs import Job

_EXPLAINED = 3  # how many failures have their reason printed while the batch runs


@takes_a_job(also=(*MANY, *PRODUCTION, "column"), expect='Check against this answer; "{target}" is each task\'s own.')
def batch(
    job: "Job",
    file: options.TaskFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Add each result to this file, and resume from it.")
    ] = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="With --out, also write the results as a table for a spreadsheet.")
    ] = None,
    accept_changes: Annotated[
        bool, Option("--accept-changes", help="Resume although the job or a task has changed.")
    ] = False,
    temporal: options.Temporal = None,
    queue: options.Queue = None,
    as_json: Annotated[bool, Option("--json", help="With --out, print the totals as JSON.")] = False,
) -> None:
    """Run many tasks. Each result is a line of JSON, in --out or on standard output."""
    from reflexion.batch import Batch, Summary, from_job, table
    from reflexion.batch.results import open_results
    from reflexion.cli.progress import progress

    if out == Path("-"):
        out = None
    if csv:
        _require_a_table(out, csv)
    tasks = from_job.tasks(job, file)
    runner = Batch(jobs.Runtime(job).loop(), **from_job.pacing(job))
    runner = fleet.sent(runner, temporal, queue, job, tasks, out.name if out else "")
    latest: Summary | None = None
    failures = count()
    learned = Learned()

    def take(result: Result) -> None:
        learned.add(result)
        if not out:
            print(json.dumps({"id": result.task.id, **result.to_dict()}), flush=True)
        if not result.passed and result.best and result.stop_reason != "error" and next(failures) < _EXPLAINED:
            reason = shorten(result.best.verdict.feedback.replace("\n", "; "), 200) or "the check gave no reason"
            err.print(styled(f"Task {result.task.id} did not pass: {reason}"))
            err.print(styled(f"  reflexion runs show {result.run_id}", "dim"))

    def follow(summary: Summary) -> None:
        nonlocal latest
        if latest is None and summary.resumed:
            err.print(styled(f"Resuming: {summary.resumed:,} of {plural(len(tasks), 'task')} are done.", "dim"))
        latest = summary
        share = ""
        if summary.finished and not job.no_check:
            share = f"{summary.passed / summary.finished:.0%} passed, "
        show(summary.finished, summary.tasks, f"{share}{summary.spent}")

    try:
        with progress(bar=not job.human) as show:
            end = runner.run_sync(tasks, out=out, accept_changes=accept_changes, on_result=take, on_progress=follow)
    except BaseException:
        if latest:
            _print_totals(replace(latest, stopped=""), out, as_json, at_a_cap=False)
        raise
    caps = runner.budget or Budget()
    _print_totals(end, out, as_json, at_a_cap=bool(end.stopped and (caps.seconds or caps.reached(end.spent))))
    if job.learns:
        learned.print(err)
    if out and csv:
        with open_results(out) as results:
            write_records(table.rows(results, tasks), csv, "row", as_csv=True)
    if end.errors:
        raise Exit(3)
    raise Exit(0 if end.passed + end.unchecked == end.tasks else 1)


def _require_a_table(out: Path | None, csv: Path) -> None:
    if not out:
        raise InputError("--csv is made from a results file of its own; add --out results.jsonl")
    if csv.suffix.lower() in (".tsv", ".xls", ".xlsx"):
        raise InputError(f"--csv writes values between commas; name the file {csv.stem}.csv")
    require_writable(csv)


def _print_totals(summary: "Summary", out: Path | None, as_json: bool, *, at_a_cap: bool) -> None:
    total = summary.tasks or 0
    left = total - summary.finished
    lines = [f"Passed {summary.passed:,} of {plural(total, 'task')}, {summary.first_try:,} at the first try."]
    if summary.unchecked:
        lines = [f"Answered {summary.unchecked:,} of {plural(total, 'task')}, with no check."]
    if summary.from_memory:
        lines.append(f"{summary.from_memory:,} came from memory, with no model call.")
    if summary.errors:
        lines.append(f"{summary.errors:,} ended in an error.")
    if left and summary.stopped:
        lines.append(f"{left:,} not done: {summary.stopped}.")
    elif left:
        lines.append(f"{left:,} not done.")
    err.print(styled(" ".join(lines), "bold green" if summary.passed + summary.unchecked == total else "bold red"))
    bill = f"{summary.spent} in {plural(summary.spent.calls, 'call')}"
    if summary.passed and summary.spent.tokens:
        bill += f"; {summary.spent.tokens / summary.passed:,.0f} tokens for each pass"
    err.print(styled(bill, "dim"))
    if out:
        ending = f"The results are in {out}."
        if at_a_cap:
            ending += " Run the same command again with a higher cap to do the rest."
        elif left or summary.errors:
            ending += " Run the same command again to do the rest."
        err.print(styled(ending))
        if as_json:
            print_json(plain(summary))
