"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from reflexion.jobs import Job
from reflexion.jobs.template import settings_of


def _of_the_setting(name: str) -> Any:
    about = next(about for key, _, about in settings_of(Job) if key == name)
    return Option(metavar=about.option, help=about.text, show_default=False)


Json = Annotated[bool, Option("--json", help="Print JSON.")]
Out = Annotated[Path | None, Option("--out", metavar="FILE", help="Write here, not to standard output.")]
Store = Annotated[str | None, _of_the_setting("store")]
Project = Annotated[str | None, _of_the_setting("project")]
Playbook = Annotated[Path | None, _of_the_setting("playbook")]
StoresJob = Annotated[Path | None, Option("--job", metavar="FILE", help="Take the store from this job.")]
User = Annotated[str | None, _of_the_setting("user")]

TaskFile = Annotated[str, Argument(help="The tasks: JSONL, JSON, CSV or TSV, or - for standard input.")]
Arms = Annotated[
    str | None,
    Option(metavar="A,B", help="once, retry, feedback, critic, panel or auto, with or without +lessons; or all."),
]
Temporal = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the workers of this Temporal server.")]
Queue = Annotated[str | None, Option(metavar="NAME", help="The fleet's task queue. [default: reflexion]")]
Estimate = Annotated[bool, Option("--estimate", help="Only estimate the cost.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write the report, with plots, as one HTML page.")]
Sample = Annotated[int | None, Option("--n", "-n", metavar="N", help="Take a seeded sample of this many.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]


def is_csv(file: Path | None) -> bool:
    return file is not None and file.suffix.lower() == ".csv"
