"""Reading a batch's tasks and options from a job's settings."""

import re
from typing import Any

from reflexion.batch.scheduling import BatchOptions
from reflexion.batch.task_file import TaskFile, read_tasks
from reflexion.core.budget import Budget
from reflexion.core.errors import InputError
from reflexion.jobs import Job
from reflexion.models.names import is_local
from reflexion.parsing.files import PathLike


def tasks(job: Job, path: PathLike) -> TaskFile:
    if path == "-" and job.human:
        raise InputError("--human needs standard input for your answers; pass the tasks as a file")
    slot = re.fullmatch(r"\{([A-Za-z][\w ]+)\}", job.expect or "")
    if slot and slot[1] != "target":
        raise InputError(f'--expect knows only "{{target}}"; write --expect "{{target}}" --column "target={slot[1]}"')
    return read_tasks(path, job.batch.columns, user=job.user, tags=job.tags, images=job.images)


def pacing(job: Job, *, in_order: bool = False) -> dict[str, Any]:
    """Return the job's concurrency, rate and total budget, as options for a batch.

    The concurrency defaults to 1 with `in_order`, and for the embedded model or a person, who do one thing at a time.
    """
    one_at_a_time = in_order or job.human or is_local(job.model or "")
    concurrency = job.batch.concurrency or (1 if one_at_a_time else BatchOptions.concurrency)
    return {"concurrency": concurrency, "rate": job.batch.rate, "budget": Budget(**job.total.model_dump())}
