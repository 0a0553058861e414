"""From a job to a loop."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reflexion import actors, adapters, evaluators, models, recipes, reflectors
from reflexion.actors.prompt import Extract
from reflexion.core.budget import Budget
from reflexion.core.contracts import Actor, Evaluator, Memory, Reflector, Sink
from reflexion.core.errors import InputError
from reflexion.core.files import read_file
from reflexion.core.result import Result
from reflexion.core.stop import DEFAULT_STOP, NoProgress
from reflexion.core.templates import beside
from reflexion.core.values import Task
from reflexion.jobs.job import Job
from reflexion.loop import Reflexion
from reflexion.memory import Lessons, embedders
from reflexion.models.names import is_bare, is_local
from reflexion.sandbox import Sandbox
from reflexion.store import Store


def build(job: Job, *, memory: Memory | None = None, sinks: Sequence[Sink] = ()) -> Reflexion:
    """The loop that `job` describes. What is wrong with a file, a model's name or a key shows here."""
    _require_actor(job)
    schema = evaluators.Schema(job.schema_) if job.schema_ else None
    evaluator = _evaluator(job, schema)
    instructions = _instructions(job, schema)
    actor: Actor
    if job.agent:
        actor = adapters.Shell(job.agent, instructions=instructions)
    else:
        actor = actors.Prompt(
            _model(job.model, job),
            chain_of_thought=job.chain_of_thought,
            extract=job.extract or _extract(job),
            template=_template(job.prompts.actor),
            instructions=instructions,
            **_sampling(job),
        )
    return Reflexion(actor, evaluator, _reflector(job), memory=memory, sinks=sinks, **_limits(job))


def fix(job: Job, request: Task, *, memory: Memory | None = None, sinks: Sequence[Sink] = ()) -> Result | None:
    """`recipes.fix` with the job's settings, in the folder of its check."""
    _require_actor(job)
    if not job.check:
        raise InputError('no check is given; add --check CMD, as in --check "pytest -q"')
    if unfit := [name for name in ("tests", "schema_", "expect", "human", "judge_threshold") if getattr(job, name)]:
        raise InputError(f"fix is judged by --check and --judge alone; leave out {unfit[0].rstrip('_')}")
    timeout = job.check_timeout or 600
    return recipes.fix(
        job.check[0] if len(job.check) == 1 else " && ".join(f"({command}\n)" for command in job.check),
        request,
        model=None if job.agent else _model(job.model, job),
        agent=job.agent,
        folder=job.check_folder,
        reflector=_reflector(job),
        judge=_model(job.judge_model, job, "--judge-model") if job.judge or job.judge_model else None,
        criteria=job.judge,
        allow=job.allow,
        protect=job.protect,
        clean=job.clean,
        timeout=timeout,
        # Compilers and JavaScript engines reserve far more memory than they use.
        sandbox=Sandbox(job.sandbox, timeout, memory_mb=65_536, processes=512) if job.boxes_fix else None,
        editor={"instructions": job.instructions.strip()} | ({} if job.agent else _sampling(job)),
        memory=memory,
        sinks=sinks,
        **_limits(job),
    )


def lessons(job: Job, store: Store) -> Lessons:
    """The lessons in `store`, with the job's settings."""
    settings = job.lessons.model_dump(exclude_unset=True)
    if job.lessons.embedder_url:
        settings["embedder"] = embedders.Hosted(job.lessons.embedder, base_url=settings.pop("embedder_url"))
    return Lessons(store, **settings)


def _require_actor(job: Job) -> None:
    if not job.model and not job.agent:
        raise InputError("no model is given; add --model local, --model provider:name, or --agent CMD")
    names = [name for name in (job.model, job.critic, job.judge_model) if name]
    if job.base_url and not any(map(is_bare, names)):
        bare = job.model.partition(":")[2] if job.model and not is_local(job.model) else "NAME"
        raise InputError(f"--base-url serves models with a bare name, and none is given; write --model {bare}")


def _sampling(job: Job) -> dict[str, Any]:
    return {"temperature": job.temperature, "max_tokens": job.max_tokens, "seed": job.seed}


def _limits(job: Job) -> dict[str, Any]:
    stop = (*DEFAULT_STOP, NoProgress(job.patience)) if job.patience else DEFAULT_STOP
    return {"attempts": job.attempts, "window": job.window, "stop": stop, "budget": Budget(**job.budget.model_dump())}


def _model(name: str | None, job: Job, option: str = "--model") -> models.Model:
    """The model `name`, or else the job's own. `option` is how a user would name one."""
    if not (name := name or job.model):
        raise InputError(f"an agent command cannot judge or reflect; add {option} M")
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
    if job.judge:
        model, template = _model(job.judge_model, job, "--judge-model"), _template(job.prompts.judge)
        settings: dict[str, Any] = {"threshold": job.judge_threshold, "samples": job.judge_samples, "seed": job.seed}
        checks.append(evaluators.Judge(model, job.judge, template=template, **settings))
    elif job.judge_model:
        raise InputError("--judge-model has nothing to judge; add --judge CRITERIA")
    if job.human:
        checks.append(evaluators.Human())
    if not checks:
        raise InputError(
            "no check is given; add --tests FILE, --check CMD, --schema FILE, --expect TEXT or --judge CRITERIA"
        )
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


def _reflector(job: Job) -> Reflector:
    match job.reflect:
        case "critic" if not (job.critic or job.model or "reflect" in job.model_fields_set):
            return reflectors.Feedback()  # an agent command alone, with no model to be the critic
        case "critic":
            model = _model(job.critic, job, "--critic")
            return reflectors.Critic(model, template=_template(job.prompts.critic), seed=job.seed)
        case "panel":
            return reflectors.Panel(_model(job.critic, job, "--critic"), seed=job.seed)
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
