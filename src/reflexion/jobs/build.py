"""From a job to a loop."""

import json
from collections.abc import Sequence
from pathlib import Path

from reflexion import actors, evaluators, models, reflectors
from reflexion.actors.prompt import Extract
from reflexion.core.budget import Budget
from reflexion.core.contracts import Evaluator, Memory, Reflector, Sink
from reflexion.core.errors import InputError
from reflexion.core.files import read_file
from reflexion.core.stop import DEFAULT_STOP, NoProgress
from reflexion.core.templates import beside
from reflexion.jobs.job import Job
from reflexion.loop import Reflexion
from reflexion.memory import Lessons, embedders
from reflexion.models.names import is_bare, is_local
from reflexion.sandbox import Sandbox
from reflexion.store import Store


def build(job: Job, *, memory: Memory | None = None, sinks: Sequence[Sink] = ()) -> Reflexion:
    """The loop that `job` describes. What is wrong with a file, a model's name or a key shows here."""
    if not job.model:
        raise InputError("no model is given; add --model local, or --model provider:name")
    if job.base_url and not any(is_bare(name) for name in (job.model, job.critic) if name):
        bare = "NAME" if is_local(job.model) else job.model.partition(":")[2]
        raise InputError(f"--base-url serves models with a bare name, and none is given; write --model {bare}")
    schema = evaluators.Schema(job.schema_) if job.schema_ else None
    evaluator = _evaluator(job, schema)
    model = _model(job.model, job)
    actor = actors.Prompt(
        model,
        instructions=_instructions(job, schema),
        chain_of_thought=job.chain_of_thought,
        extract=job.extract or _extract(job),
        template=_template(job.prompts.actor),
        temperature=job.temperature,
        max_tokens=job.max_tokens,
        seed=job.seed,
    )
    return Reflexion(
        actor,
        evaluator,
        _reflector(job, model),
        attempts=job.attempts,
        window=job.window,
        stop=(*DEFAULT_STOP, NoProgress(job.patience)) if job.patience else DEFAULT_STOP,
        budget=Budget(**job.budget.model_dump()),
        memory=memory,
        sinks=sinks,
    )


def lessons(job: Job, store: Store) -> Lessons:
    """The lessons in `store`, with the job's settings."""
    settings = job.lessons.model_dump(exclude_unset=True)
    if job.lessons.embedder_url:
        settings["embedder"] = embedders.Hosted(job.lessons.embedder, base_url=settings.pop("embedder_url"))
    return Lessons(store, **settings)


def _model(name: str, job: Job) -> models.Model:
    if is_local(name):
        return models.Local(name.partition(":")[2], context=job.context or models.Local.context)
    base_url = job.base_url if job.base_url and is_bare(name) else None
    return models.Hosted(
        name,
        base_url=base_url,
        timeout=job.timeout,
        retries=job.retries,
        context=job.context,
        price=job.prices.get(name),
    )


def _evaluator(job: Job, schema: evaluators.Schema | None) -> Evaluator:
    """The job's checks, cheapest first."""
    checks: list[Evaluator] = [schema] if schema else []
    if job.expect is not None:
        checks.append(evaluators.Exact(None if job.expect == "{target}" else job.expect))
    if job.tests:
        sandbox = Sandbox(job.sandbox, seconds=job.check_timeout or Sandbox.seconds)
        checks.append(evaluators.Tests(*job.tests, files=job.test_files, sandbox=sandbox))
    timeout = job.check_timeout or evaluators.Command.timeout
    checks += [evaluators.Command(command, timeout=timeout, cwd=job.check_folder) for command in job.check]
    if not checks:
        raise InputError("no check is given; add --tests FILE, --check CMD, --schema FILE or --expect TEXT")
    return checks[0] if len(checks) == 1 else evaluators.All(*checks)


def _instructions(job: Job, schema: evaluators.Schema | None) -> str:
    if not schema:
        return job.instructions.strip()
    compact = json.dumps(schema.json_schema, ensure_ascii=False, separators=(",", ":"))
    return f"{job.instructions}\n\n{beside(__file__, 'schema.txt').replace('{schema}', compact)}".strip()


def _extract(job: Job) -> Extract:
    """What the checks expect the answer to be."""
    if job.schema_ or job.tests:
        return "json" if job.schema_ else "python"
    return "answer" if job.expect is not None and "\n" not in job.expect else "auto"


def _reflector(job: Job, actor_model: models.Model) -> Reflector:
    match job.reflect:
        case "critic":
            model = _model(job.critic, job) if job.critic else actor_model
            return reflectors.Critic(model, template=_template(job.prompts.critic), seed=job.seed)
        case "feedback":
            return reflectors.Feedback()
        case "rules" if not job.rules:
            raise InputError(
                'reflecting by rules needs a [rules] table in the job file, with lines "pattern" = "advice"'
            )
        case "rules":
            return reflectors.Rules(job.rules)
        case "retry":
            return reflectors.Retry()


def _template(path: Path | None) -> str | None:
    return read_file(path, "the prompt file") if path else None
