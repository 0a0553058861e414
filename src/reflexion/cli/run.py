"""`reflexion run`"""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit

from reflexion import jobs
from reflexion.cli import options
from reflexion.cli.job_options import PRODUCTION, takes_a_job
from reflexion.cli.running import display, read_task, reporting_a_partial_result
from reflexion.cli.story import print_ending
from reflexion.cli.terminal import err, print_json, print_result
from reflexion.core.result import Result
from reflexion.core.text import as_text

if TYPE_CHECKING:
    from reflexion.jobs import Job


@takes_a_job(also=PRODUCTION)
def run(
    job: "Job",
    task: Annotated[str | None, Argument(help="The task, a file that holds it, or - for standard input.")] = None,
    as_json: options.Json = False,
) -> None:
    """Attempt a task until it passes its checks. The best output goes to standard output."""

    def report(result: Result) -> None:
        print_ending(err, result, escalate=True, learns=job.learns)
        if as_json:
            print_json(result.to_dict())
        elif result.output is not None and not (result.escalation and sys.stdout.isatty()):  # an escalation shows it
            print_result(as_text(result.output))

    given = read_task(task, job)
    loop = jobs.Runtime(job).loop(display(job))
    with reporting_a_partial_result(report):
        result = loop.run_sync(given)
    report(result)
    raise Exit(0 if result.passed or result.unchecked else 1)
