"""Building a comparison from a job's settings."""

from reflexion import jobs
from reflexion.batch.from_job import pacing
from reflexion.compare import Compare, arms
from reflexion.core.contracts import Evaluator, Memory
from reflexion.core.errors import InputError
from reflexion.jobs import Job, parts
from reflexion.loop import Reflexion
from reflexion.store import Store


def require_a_check(job: Job) -> None:
    if not job.has_a_check:
        raise InputError(
            'no check is given, and a comparison needs one; add --expect "{target}" if the tasks have their right'
            " answers, or --tests FILE, --check CMD, --schema FILE or --judge CRITERIA"
        )


def comparison_of(job: Job, loop: Reflexion, wanted: str | None, grader: Evaluator | None = None) -> Compare:
    if job.no_check:
        raise InputError("a comparison needs a check; take no_check out of the job")
    usual = arms.usual(bool(job.model or job.critic), job.memory)
    if job.playbook and job.memory:
        usual.append(arms.ONCE + arms.LESSONS)
    if "reflect" in job.model_fields_set:
        usual.append(job.reflect)
    names = arms.names_of(wanted or usual)
    kinds = {name.removesuffix(arms.LESSONS) for name in names} & {"auto", "critic", "panel", "rules"}
    learns = any(name.endswith(arms.LESSONS) for name in names)
    if learns and not job.memory:
        raise InputError("--no-memory rules out the arms with lessons; leave out one or the other")
    return Compare(
        loop,
        names,
        reflectors={kind: parts.reflector(job.model_copy(update={"reflect": kind})) for kind in sorted(kinds)},
        lessons=lambda: _new_memory(job),
        grader=grader,
        # Tasks run in order, or timing would decide what has been learned, and prompts would miss the cache.
        **pacing(job, in_order=(learns or "auto" in kinds) and job.cache),
    )


def _new_memory(job: Job) -> Memory:
    memory = jobs.Runtime(job, Store(":memory:")).memory
    assert memory is not None
    return memory
