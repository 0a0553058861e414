"""The parts of a loop, each from a job."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reflexion import actors, adapters, evaluators, models, reflectors
from reflexion.actors.prompt import Extract
from reflexion.core.budget import Budget
from reflexion.core.contracts import Actor, Evaluator, Reflector
from reflexion.core.errors import InputError
from reflexion.core.stop import DEFAULT_STOP, NoProgress
from reflexion.core.templates import read_prompt
from reflexion.jobs.job import Job
from reflexion.jobs.models import model_of, require_a_use_for_the_settings
from reflexion.parsing.files import read_file
from reflexion.sandbox import Sandbox
from reflexion.store import Store


def require_actor(job: Job) -> None:
    if not job.model and not job.agent:
        raise InputError("no model is given; add --model local, --model provider:name, or --agent CMD")
    require_a_use_for_the_settings(job)


def actor(job: Job, schema: evaluators.Schema | None = None) -> Actor:
    if job.agent:
        return adapters.Shell(job.agent, instructions=_instructions(job, schema), pass_env=job.pass_env)
    return actors.Prompt(
        model_of(job.model, job),
        chain_of_thought=job.chain_of_thought,
        extract=job.extract or _extract(job),
        schema=schema.json_schema if schema and isinstance(schema.json_schema, Mapping) else None,
        template=_template(job.prompts.actor),
        instructions=_instructions(job, schema),
        **sampling(job),
    )


def sampling(job: Job) -> dict[str, Any]:
    return {"temperature": job.temperature, "max_tokens": job.max_tokens, "seed": job.seed}


def limits(job: Job) -> dict[str, Any]:
    stop = (*DEFAULT_STOP, NoProgress(job.patience)) if job.patience else DEFAULT_STOP
    return {"attempts": job.attempts, "window": job.window, "stop": stop, "budget": Budget(**job.budget.model_dump())}


def evaluator(job: Job, schema: evaluators.Schema | None, person: Evaluator | None = None) -> Evaluator:
    """The job's checks, cheapest first. `person` stands in for the one at the terminal."""
    checks: list[Evaluator] = [schema] if schema else []
    if job.expect is not None:
        checks.append(evaluators.Exact(None if job.expect == "{target}" else job.expect))
    if job.tests:
        sandbox = Sandbox(job.sandbox, seconds=job.check_timeout or Sandbox.seconds)
        checks.append(evaluators.Tests(*job.tests, files=job.test_files, sandbox=sandbox))
    timeout = job.check_timeout or evaluators.Command.timeout
    for command in job.check:
        checks.append(
            evaluators.Command(command, timeout=timeout, cwd=job.check_folder, suffix=job.suffix, pass_env=job.pass_env)
        )
    if job.judge:
        checks.append(judge(job))
    elif job.judge_model:
        raise InputError("--judge-model has nothing to judge; add --judge CRITERIA")
    if job.human:
        checks.append(person or evaluators.Human())
    if not checks:
        raise InputError(
            "no check is given; add --tests FILE, --check CMD, --schema FILE, --expect TEXT or --judge CRITERIA,"
            " or answer without one: --no-check"
        )
    if len(checks) == 1:
        return checks[0]
    return evaluators.All(*checks)


def judge(job: Job, kind: type[evaluators.Judge] = evaluators.Judge) -> evaluators.Judge:
    return kind(
        model_of(job.judge_model, job, "--judge-model"),
        job.judge,
        template=_template(job.prompts.judge),
        threshold=job.judge_threshold,
        samples=job.judge_samples,
        seed=job.seed,
    )


def _instructions(job: Job, schema: evaluators.Schema | None) -> str:
    if not schema:
        return job.instructions.strip()
    compact = json.dumps(schema.json_schema, ensure_ascii=False, separators=(",", ":"))
    return f"{job.instructions}\n\n{read_prompt(__file__, 'schema.txt').replace('{schema}', compact)}".strip()


def _extract(job: Job) -> Extract:
    """What the checks expect the answer to be."""
    if job.schema_ or job.tests:
        if job.schema_:
            return "json"
        return "python"
    if job.expect is not None and "\n" not in job.expect:
        return "answer"
    return "auto"


def reflector(job: Job, store: Store | None = None) -> Reflector:
    """`store` is where auto keeps what it learns."""
    match job.reflect:
        case "auto":
            either = None
            if job.critic or job.model:
                either = model_of(job.critic, job)
            return reflectors.Auto(either, store=store, template=_template(job.prompts.critic), seed=job.seed)
        case "critic":
            critic = model_of(job.critic, job, "--critic")
            return reflectors.Critic(critic, template=_template(job.prompts.critic), seed=job.seed)
        case "panel":
            return reflectors.Panel(model_of(job.critic, job, "--critic"), seed=job.seed)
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


def writer(job: Job) -> models.Model | None:
    """The model that words lessons: the one named for it, or else the critic's."""
    name = job.lessons.writer if job.lessons.writer != "auto" else job.critic or job.model
    if name in (None, "none"):
        return None
    require_a_use_for_the_settings(job)
    return model_of(name, job)


def _template(path: Path | None) -> str | None:
    if not path:
        return None
    return read_file(path, "the prompt file")
