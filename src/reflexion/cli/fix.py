"""`reflexion fix`"""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from reflexion import jobs
from reflexion.cli import options
from reflexion.cli.job_options import FIX, takes_a_job
from reflexion.cli.running import display, read_task, reporting_a_partial_result
from reflexion.cli.story import print_ending
from reflexion.cli.terminal import err, print_block, print_json, print_result, styled
from reflexion.core import events
from reflexion.core.result import Result
from reflexion.core.text import clip, encodable, shorten

if TYPE_CHECKING:
    from reflexion.jobs import Job
    from reflexion.repair.patch import Patch


@takes_a_job(
    also=FIX,
    without=("tests", "schema", "expect", "human", "judge_threshold", "chain_of_thought", "extract", "suffix"),
    model="The model of the built-in editing agent.",
    agent="A coding agent instead. It runs in the copy, with the brief on stdin.",
    check="The command that must pass, such as your tests.",
    judge="Veto changes beyond the request, and judge by this too.",
    judge_model="Veto changes beyond the request, with this model.",
    sandbox="Run the check in a sandbox: auto, bubblewrap, landlock or seatbelt.",
)
def fix(
    job: "Job",
    request: Annotated[str | None, Argument(help="What to mend, as text or a file. [default: what fails]")] = None,
    apply: Annotated[bool, Option("--apply", help="Change your files, once the check passes.")] = False,
    as_json: options.Json = False,
) -> None:
    """Mend the project in this folder until its check passes. It works in a copy, and prints the diff."""
    from reflexion.repair.recipe import REQUEST

    def report(result: Result) -> None:
        print_ending(err, result, escalate=False, learns=job.learns)
        if as_json:
            print_json(result.to_dict())
        elif result.output:
            _print_diff(result.output)
        else:
            outputs = [event.output for event in heard if isinstance(event, events.Acted)]
            if outputs:
                err.print("The diff is the last attempt, which got no verdict.")
                _print_diff(outputs[-1])

    given = read_task(request, job, REQUEST)
    if job.check:
        err.print(styled(_rights(job), "dim"))
    heard: list[events.Event] = []
    with reporting_a_partial_result(report):
        result = jobs.Runtime(job).fix(given, [*display(job), heard.append, _show_the_failure])
    if result is None:
        err.print("The check passes already, so there is nothing to mend.")
        if as_json:
            print_json(Result("", given, "passed").to_dict() | {"passed": True, "score": 1.0, "escalation": None})
        return
    report(result)
    if not result.passed:
        if result.output:
            err.print("Your files are unchanged. The diff is the best attempt, which did not pass.")
        else:
            err.print("Your files are unchanged.")
        if any(trial.attempt.output is not None and trial.attempt.output.undone for trial in result.trials):
            err.print(
                "Edits to tests or their settings were undone. If such a file should change, name it with --allow."
            )
        raise Exit(1)
    if apply:
        result.output.apply()
    err.print(styled(_ending(result.output, apply)))


def _show_the_failure(event: events.Event) -> None:
    """Print the task with the check's failure, so that a broken set-up shows before a model is paid for."""
    if isinstance(event, events.Started) and event.parent_id is None:
        print_block(err, "task", "bold", clip(event.task.prompt, 1200))


def _ending(patch: "Patch", applied: bool) -> str:
    root = shlex.quote(str(patch.root))
    if (patch.root / ".git").exists():
        command = f"git -C {root} apply"
    else:
        command = f"patch -p1 -d {root}"
    if not applied:
        return f"Your files are unchanged. To change them, use --apply, or give the diff to: {command}"
    names = []
    for name, change in patch.changes.items():
        if not change.before:
            name += " (new)"
        if not change.after:
            name += " (deleted)"
        names.append(name)
    return f"Changed {shorten(', '.join(names), 1000)}. To undo it, give the diff to: {command} -R"


def _rights(job: "Job") -> str:
    """Return a notice of what runs in the sandbox, and what with the user's own rights."""
    if job.boxes_fix and job.agent:
        return "Working in a copy. The check runs in the sandbox, the agent with your rights."
    if job.boxes_fix:
        return "Working in a copy. The check runs in the sandbox."
    if job.agent:
        who = "The agent and the check run"
    else:
        who = "The check runs"
    return f"Working in a copy. {who} with your rights, on model-written code; --sandbox auto confines the check."


def _print_diff(diff: str) -> None:
    if sys.stdout.isatty():
        print_result(encodable(diff).removesuffix("\n"))
    else:  # byte for byte, whatever the files' encodings and line ends
        sys.stdout.buffer.write(diff.encode(errors="surrogateescape"))
        sys.stdout.flush()
