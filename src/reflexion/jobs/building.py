"""From a job to a loop."""

from collections.abc import Sequence

from reflexion import evaluators, recipes
from reflexion.core.contracts import Evaluator, Memory, Sink
from reflexion.core.errors import InputError
from reflexion.core.result import Result
from reflexion.core.setting import kind_of
from reflexion.core.values import Task
from reflexion.jobs import parts
from reflexion.jobs.job import Job
from reflexion.jobs.models import model_of
from reflexion.loop import Reflexion
from reflexion.memory import FromMemory, Lessons, Playbook, embedders
from reflexion.sandbox import Sandbox
from reflexion.store import Store


def build(
    job: Job,
    *,
    memory: Memory | None = None,
    sinks: Sequence[Sink] = (),
    store: Store | None = None,
    person: Evaluator | None = None,
) -> Reflexion:
    """The loop that `job` describes. What is wrong with a file, a model's name or a key shows here.

    `store` is where auto keeps what it learns. `person` is the job's `human`, if not the one at the terminal.
    """
    parts.require_actor(job)
    schema = None
    if job.schema_:
        schema = evaluators.Schema(job.schema_)
    limits = parts.limits(job)
    evaluator: Evaluator
    if job.no_check:
        evaluator = evaluators.Unchecked(kind_of(parts.evaluator(job, schema, person)) if job.has_a_check else "")
        limits["attempts"] = 1
    else:
        evaluator = parts.evaluator(job, schema, person)
    actor = parts.actor(job, schema)
    if job.answer_from_memory and isinstance(memory, Lessons | Playbook):
        actor = FromMemory(actor, memory, job.answer_from_memory)
    return Reflexion(actor, evaluator, parts.reflector(job, store), memory=memory, sinks=sinks, **limits)


def fix(
    job: Job, request: Task, *, memory: Memory | None = None, sinks: Sequence[Sink] = (), store: Store | None = None
) -> Result | None:
    """`recipes.fix` with the job's settings, in the folder of its check."""
    parts.require_actor(job)
    if not job.check:
        raise InputError('no check is given; add --check CMD, as in --check "pytest -q"')
    unfit = [name for name in ("tests", "schema_", "expect", "human", "judge_threshold") if getattr(job, name)]
    if unfit:
        raise InputError(f"fix is judged by --check and --judge alone; leave out {unfit[0].rstrip('_')}")
    timeout = job.check_timeout or 600
    return recipes.fix(
        job.check[0] if len(job.check) == 1 else " && ".join(f"({command}\n)" for command in job.check),
        request,
        model=None if job.agent else model_of(job.model, job),
        agent=job.agent,
        folder=job.check_folder,
        reflector=parts.reflector(job, store),
        judge=model_of(job.judge_model, job, "--judge-model") if job.judge or job.judge_model else None,
        criteria=job.judge,
        allow=job.allow,
        protect=job.protect,
        clean=job.clean,
        pass_env=job.pass_env,
        timeout=timeout,
        # Compilers and JavaScript engines reserve far more memory than they use.
        sandbox=Sandbox(job.sandbox, seconds=timeout, memory_mb=65_536, processes=512) if job.boxes_fix else None,
        editor={"instructions": job.instructions.strip()} | ({} if job.agent else parts.sampling(job)),
        memory=memory,
        sinks=sinks,
        **parts.limits(job),
    )


def embedder(job: Job) -> embedders.Embedder | None:
    if job.lessons.embedder_url:
        return embedders.Hosted(job.lessons.embedder, base_url=job.lessons.embedder_url)
    return embedders.resolve(job.lessons.embedder)


def example_limits(job: Job) -> dict[str, int]:
    return job.lessons.model_dump(include={"examples", "example_tokens"})
