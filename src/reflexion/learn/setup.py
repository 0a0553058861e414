"""What a job means for learning: who answers, how answers are graded, and what may be spent."""

from dataclasses import dataclass, fields, replace
from typing import Any

from reflexion import evaluators, jobs
from reflexion.core.budget import Budget
from reflexion.core.errors import InputError
from reflexion.core.values import Attempt, Task, Verdict
from reflexion.jobs import Job
from reflexion.loop import Reflexion


@dataclass(frozen=True)
class _ItsLabel:
    """Compares an answer with its row's label. A row without one is left to the other checks."""

    async def __call__(self, task: Task, attempt: Attempt) -> Verdict:
        if task.target is None:
            return Verdict(True)
        return await evaluators.Exact()(task, attempt)


def has_an_agent(job: Job) -> bool:
    return bool(job.model or job.agent)


def grades_without_labels(job: Job) -> bool:
    return has_an_agent(job) and job.has_a_check and job.expect != "{target}"


def compares_with_labels(job: Job) -> bool:
    """Whether an answer must equal its label.

    A judge, tests or a command can accept a right answer in other words, so they replace that comparison. A schema
    checks only the form, so it does not.
    """
    return job.expect == "{target}" or not (job.judge or job.tests or job.check or job.expect)


def loop_of(job: Job) -> Reflexion:
    """Build the loop to measure. Its actor is the one that `run` uses for this job, so the figures hold for `run`."""
    if job.human:
        raise InputError("learn grades too many answers for a person; take human out of the job")
    plain = job.model_copy(update={"no_check": not job.has_a_check, "answer_from_memory": None})
    loop = replace(jobs.build(plain), attempts=job.attempts, budget=None)
    if not job.has_a_check:
        return replace(loop, evaluator=_ItsLabel())
    if compares_with_labels(job) and job.expect is None:
        return replace(loop, evaluator=evaluators.All(loop.evaluator, _ItsLabel()))
    return loop


def budget_of(job: Job) -> Budget:
    """Return the lower of each of the job's per-run and total caps, since all of learning counts as one run."""
    caps: dict[str, Any] = {}
    for name in (field.name for field in fields(Budget)):
        caps[name] = min(filter(None, (getattr(job.budget, name), getattr(job.total, name))), default=None)
    return Budget(**caps)
