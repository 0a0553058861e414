"""Setting up a benchmark as a comparison."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from reflexion.batch import Compare
from reflexion.bench.suites import Suite
from reflexion.compare.from_job import comparison_of
from reflexion.core.errors import InputError, require_count
from reflexion.core.values import Attempt, Task
from reflexion.jobs import parts
from reflexion.loop import Reflexion
from reflexion.reflectors import Retry

T = TypeVar("T")


@dataclass(frozen=True)
class Experiment:
    compare: Compare
    tasks: Sequence[Task]
    about: Mapping[str, str]


@dataclass(frozen=True)
class Grader:
    suite: Suite

    async def prepare(self, task: Task) -> None:
        await self.suite.prepare(task)

    async def __call__(self, task: Task, attempt: Attempt) -> bool:
        return await self.suite.grade(task, attempt)


def experiment(
    suite: Suite, *, n: int | None, signal: str | None, actor: str | None, split: str | None, arms: str | None
) -> Experiment:
    job = suite.job
    signal = _choice("signal", signal, suite.signals)
    actor = _choice("actor", actor, suite.actors)
    split = _choice("split", split, suite.splits)
    if actor != "expert":
        parts.require_actor(job)
    everything = suite.ids(split)
    chosen = sample(everything, n, job.seed)
    if not chosen:
        raise InputError(f"the data has no tasks in the {split} split; check --data")
    tasks = [Task(suite.prompt(suite.rows[name], actor), id=name) for name in chosen]
    loop = Reflexion(suite.actor(actor), suite.signal(signal), Retry(), **parts.limits(job))
    sampled = f"{len(tasks):,} of {len(everything):,} tasks"
    if len(suite.splits) > 1:
        sampled += f" in the {split} split"
    about = {
        "Data": suite.credit,
        "Sample": f"{sampled}, seed {job.seed or 0}.",
        "Model": ", ".join(dict.fromkeys(filter(None, (job.agent, job.model, job.critic, job.judge_model)))) or "none",
        "Actor": f"{actor}: {suite.actors[actor]}",
        "Signal": f"{signal}: {suite.signals[signal]}".replace("gold: gold", "gold"),
        "Grader": suite.grading,
        "Paper": suite.published,
    }
    if actor == "expert":
        usual = "once"
    elif job.model or job.critic:
        usual = "once,feedback,critic,auto"
    else:
        usual = "once,feedback,auto"
    compare = comparison_of(suite.with_memory(), loop, arms or suite.arms or usual, grader=Grader(suite))
    return Experiment(compare, tasks, about)


def sample(items: Iterable[T], n: int | None, seed: int | None) -> list[T]:
    """Return a seeded sample of `n` items, or all with None.

    A larger sample with the same seed starts with this one.
    """
    if n is not None:
        require_count("--n", n, least=1)
    draw = random.Random(seed or 0).random  # the one method whose values Python keeps from version to version
    return sorted(items, key=lambda item: draw())[:n]


def _choice(option: str, given: str | None, choices: Iterable[str]) -> str:
    if given is not None and given not in choices:
        raise InputError(f'--{option} must be {" or ".join(choices)} for this set, not "{given}"')
    return given or next(iter(choices))
