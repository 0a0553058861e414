"""A writer and a critic, in one call."""

from dataclasses import dataclass
from typing import Any

from reflexion import actors, evaluators, reflectors
from reflexion.core.budget import Usage
from reflexion.core.errors import ModelError
from reflexion.core.result import Result
from reflexion.core.values import Attempt, Brief, Task, Verdict
from reflexion.evaluators.judge import DOES_THE_TASK, Criteria
from reflexion.loop import Reflexion
from reflexion.models import Model


@dataclass(frozen=True)
class Revision:
    """The result of `single_pass`.

    `output` is the `draft` itself if the critic passed it. Otherwise it is the revision, which nothing has checked.
    """

    output: str
    draft: str
    critique: str
    spent: Usage


def writer_and_critic(
    task: str | Task,
    model: str | Model,
    criteria: Criteria = DOES_THE_TASK,
    *,
    critic: str | Model | None = None,
    instructions: str = "",
    **loop: Any,
) -> Result:
    """Let `model` write and `critic` judge until the `criteria` are met. `loop` holds options of `Reflexion`."""
    writer = actors.Prompt(model, instructions=instructions, extract="text")
    return Reflexion(writer, evaluators.Judge(critic or model, criteria), reflectors.Feedback(), **loop).run_sync(task)


def single_pass(
    task: str | Task,
    model: str | Model,
    criteria: Criteria = DOES_THE_TASK,
    *,
    critic: str | Model | None = None,
    instructions: str = "",
    draft: str | None = None,
) -> Revision:
    """Write a draft, or take yours; criticise it once; and revise it once if it falls short."""
    writer = actors.Prompt(model, instructions=instructions, extract="text")
    judge = evaluators.Judge(critic or model, criteria)
    drafts: list[Attempt] = []

    async def write(brief: Brief) -> str:
        if draft is not None and brief.attempt == 1:
            return draft
        return await writer(brief)

    async def criticise_once(task: Task, attempt: Attempt) -> Verdict:
        drafts.append(attempt)
        if len(drafts) == 1:
            return await judge(task, attempt)
        return Verdict(False)

    result = Reflexion(write, criticise_once, reflectors.Feedback(), attempts=2).run_sync(task)
    if not drafts:
        raise ModelError(f"the writer gave no draft: {result.trials[-1].verdict.feedback}")
    critique = next(trial.verdict.feedback for trial in result.trials if trial.attempt.output is not None)
    return Revision(drafts[-1].text, drafts[0].text, critique, result.spent)
