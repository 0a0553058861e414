"""`reflexion batch`"""

import json
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from reflexion.cli import fleet, options
from reflexion.cli.job_options import MANY, PRODUCTION, takes_a_job
from reflexion.cli.learned import Learned
from reflexion.cli.running import record_keeping
from reflexion.cli.stored import write_records
from reflexion.cli.terminal import err, print_json, styled
from reflexion.core.errors import InputError
from reflexion.core.files import require_writable
from reflexion.core.pool import IN_ALL
from reflexion.core.result import Result
from reflexion.core.text import plain, plural, shorten

if TYPE_CHECKING:
    from reflexion.batch import Summary
    from reflexion.jobs import Job

_EXPLAINED = 3  # failures whose reasons are told as they come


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
    from reflexion import jobs
    from reflexion.batch import Batch, Summary, from_job, table
    from reflexion.batch.results import open_results
    from reflexion.cli.progress import progress

    out = None if out == Path("-") else out
    if csv:
        _require_a_table(out, csv)
    tasks = from_job.tasks(job, file)
    runner = Batch(jobs.build(job, **record_keeping(job, story=False)), **from_job.pacing(job))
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
        share = f"{summary.passed / summary.finished:.0%} passed, " if summary.finished and not job.no_check else ""
        show(summary.finished, summary.tasks, f"{share}{summary.spent}")

    try:
        with progress(bar=not job.human) as show:
            end = runner.run_sync(tasks, out=out, accept_changes=accept_changes, on_result=take, on_progress=follow)
    except BaseException:
        if latest:
            _print_totals(latest, out, as_json, why="")
        raise
    _print_totals(end, out, as_json, why=end.stopped)
    if job.learns:
        learned.print(err)
    if out and csv:
        with open_results(out) as results:
            write_records(table.rows(results, tasks), csv, "row", as_csv=True)
    raise Exit(3 if end.errors else 0 if end.passed + end.unchecked == end.tasks else 1)


def _require_a_table(out: Path | None, csv: Path) -> None:
    if not out:
        raise InputError("--csv is made from a results file of its own; add --out results.jsonl")
    if csv.suffix.lower() in (".tsv", ".xls", ".xlsx"):
        raise InputError(f"--csv writes values between commas; name the file {csv.stem}.csv")
    require_writable(csv)


def _print_totals(summary: "Summary", out: Path | None, as_json: bool, why: str) -> None:
    total = summary.tasks or 0
    left = total - summary.finished
    lines = [f"Passed {summary.passed:,} of {plural(total, 'task')}, {summary.first_try:,} at the first try."]
    if summary.unchecked:
        lines = [f"Answered {summary.unchecked:,} of {plural(total, 'task')}, with no check."]
    if summary.from_memory:
        lines.append(f"{summary.from_memory:,} came from memory, with no model call.")
    lines += [f"{summary.errors:,} ended in an error."] * bool(summary.errors)
    lines += [f"{left:,} not done{f': {why}' * bool(why)}."] * bool(left)
    err.print(styled(" ".join(lines), "bold green" if summary.passed + summary.unchecked == total else "bold red"))
    each = f"; {summary.spent.tokens / summary.passed:,.0f} tokens for each pass" if summary.passed else ""
    err.print(
        styled(f"{summary.spent} in {plural(summary.spent.calls, 'call')}{each * bool(summary.spent.tokens)}", "dim")
    )
    if out:
        again = f" Run the same command again{' with a higher cap' * why.endswith(IN_ALL)} to do the rest."
        err.print(styled(f"The results are in {out}." + again * bool(left or summary.errors)))
        if as_json:
            print_json(plain(summary))
