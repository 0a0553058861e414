"""Batches and comparisons with a job's settings."""

import re
from typing import Any

from reflexion import jobs
from reflexion.batch.compare import Compare, arms
from reflexion.batch.task_file import TaskFile, read_tasks
from reflexion.core.budget import Budget
from reflexion.core.contracts import Evaluator
from reflexion.core.errors import InputError
from reflexion.core.files import PathLike
from reflexion.jobs import Job, parts
from reflexion.loop import Reflexion
from reflexion.models.names import is_local
from reflexion.store import Store


def tasks(job: Job, path: PathLike) -> TaskFile:
    if path == "-" and job.human:
        raise InputError("--human needs standard input for your answers; pass the tasks as a file")
    if (slot := re.fullmatch(r"\{([A-Za-z][\w ]+)\}", job.expect or "")) and slot[1] != "target":
        raise InputError(f'--expect knows only "{{target}}"; write --expect "{{target}}" --column "target={slot[1]}"')
    return read_tasks(path, job.batch.columns, user=job.user, tags=job.tags, images=job.images)


def pacing(job: Job, *, in_order: bool = False) -> dict[str, Any]:
    """The embedded model and a person each take one thing at a time."""
    one_at_a_time = in_order or job.human or is_local(job.model or "")
    concurrency = job.batch.concurrency or (1 if one_at_a_time else Compare.concurrency)
    return {"concurrency": concurrency, "rate": job.batch.rate, "budget": Budget(**job.total.model_dump())}


def comparison(job: Job, loop: Reflexion, wanted: str | None, grader: Evaluator | None = None) -> Compare:
    if job.no_check:
        raise InputError("a comparison needs a check; take no_check out of the job")
    usual = [
        *arms.usual(bool(job.model or job.critic), job.memory),
        *[arms.ONCE + arms.LESSONS] * bool(job.playbook and job.memory),
        *[job.reflect] * ("reflect" in job.model_fields_set),
    ]
    names = arms.names_of(wanted or usual)
    kinds = {name.removesuffix(arms.LESSONS) for name in names} & {"auto", "critic", "panel", "rules"}
    learns = any(name.endswith(arms.LESSONS) for name in names)
    if learns and not job.memory:
        raise InputError("--no-memory rules out the arms with lessons; leave out one or the other")
    return Compare(
        loop,
        names,
        reflectors={kind: parts.reflector(job.model_copy(update={"reflect": kind})) for kind in sorted(kinds)},
        lessons=lambda: jobs.memory(job, Store(":memory:")),
        grader=grader,
        # Or else timing decides what has been learned, and so what a prompt holds.
        **pacing(job, in_order=(learns or "auto" in kinds) and job.cache),
    )
