"""The models of a job, each with the settings that belong to it."""

from reflexion import models
from reflexion.core.errors import InputError, did_you_mean
from reflexion.jobs.job import Job
from reflexion.models.names import is_bare, is_local


def model_of(name: str | None, job: Job, option: str = "--model") -> models.Model:
    """Return the model `name`, or else the job's own. `option` is how a user would name one."""
    name = name or job.model
    if not name:
        raise InputError(f"an agent command cannot judge or reflect; add {option} M")
    if job.cache:
        return models.Cached(uncached(name, job))
    return uncached(name, job)


def uncached(name: str, job: Job) -> models.Model:
    own = job.models.get(name)
    context = own.context if own else None
    effort = own.reasoning_effort if own else None
    options = own.options if own else {}
    if job.context and name == _owner_of_the_context(job):
        context = job.context
    if job.reasoning_effort and [name] == _names(job)[:1]:
        effort = job.reasoning_effort
    if is_local(name):
        if effort or options:
            raise InputError(f"{name} takes no reasoning effort and no options; leave them out, or use a server")
        return models.Local(name.partition(":")[2], context=context or models.Local.context)
    base_url = None
    if job.base_url and is_bare(name):
        base_url = job.base_url
    return models.Hosted(
        name,
        base_url=base_url,
        timeout=job.timeout,
        retries=job.retries,
        context=context,
        price=job.prices.get(name),
        reasoning_effort=effort,
        options=options,
    )


def require_a_use_for_the_settings(job: Job) -> None:
    """Refuse a server's address that no model of the job would use, and what looks like a misspelt name."""
    names = _names(job)
    if job.base_url and not any(map(is_bare, names)):
        bare = "NAME"
        if job.model and not is_local(job.model):
            bare = job.model.partition(":")[2]
        raise InputError(f"--base-url serves models with a bare name, and none is given; write --model {bare}")
    for name in job.models:
        spelt_alike = [used for used in names if _letters(used) == _letters(name)]
        if name not in names and spelt_alike:
            raise InputError(f'[models] has "{name}", which the job does not use{did_you_mean(name, spelt_alike, 0)}')


def _letters(name: str) -> list[str]:
    return [letter for letter in name.lower() if letter.isalnum()]


def _names(job: Job) -> list[str]:
    """Return the names of the job's models, the actor's first."""
    names = [name for name in (job.model, job.critic, job.judge_model) if name]
    if job.lessons.writer not in ("auto", "none"):
        names.append(job.lessons.writer)
    return names


def _owner_of_the_context(job: Job) -> str | None:
    """Return the first model that runs on the user's own server or machine, or else the first of all."""
    names = _names(job)
    own = [name for name in names if is_local(name) or is_bare(name) or name.startswith(("ollama:", "vllm:"))]
    return next(iter(own or names), None)
