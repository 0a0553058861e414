"""Candidates for the embedded model, as actor, critic and judge. It resumes. `checkers/run.py` tries the writers.

Usage: python benchmarks/embedded.py [REPOSITORY...]
"""

import asyncio
import random
import sys
import time

from common import Results
from recurring_tasks import KINDS

from reflexion import Attempt, Brief, ModelError, Reflexion, Task, Trial, actors, evaluators, reflectors
from reflexion.bench.parts.examples import read_pairs
from reflexion.bench.parts.marks import mark
from reflexion.evaluators.judge import JudgeOnTrial
from reflexion.figures.intervals import rate

CANDIDATES = ["ibm-granite/granite-3.3-2b-instruct", "HuggingFaceTB/SmolLM3-3B", "HuggingFaceTB/SmolLM2-1.7B-Instruct"]
SEED = 7
PAIRS = random.Random(SEED).sample(read_pairs(None), 10)


def as_actor(model):
    """One attempt at four tasks of each recurring class, told the rules."""
    for name, kind in KINDS.items():
        instructions = "\n".join([kind.instructions, *kind.rules])
        actor = actors.Prompt(model, instructions=instructions, max_tokens=120, seed=SEED)
        loop = Reflexion(actor, kind.check, reflectors.Retry(), attempts=1)
        for number, (prompt, truth) in enumerate(kind.tasks(SEED, 4)):

            def trial(loop=loop, kind=kind, prompt=prompt, truth=truth):
                result = loop.run_sync(Task(prompt, target=truth))
                return result.passed and kind.is_true(result.output, truth), result.output

            yield "actor", f"{name}/{number}", trial


def as_critic(model):
    """Whether the reflection on a planted bug names its cause."""
    critic = reflectors.Critic(model, seed=SEED)
    for pair in PAIRS:

        async def trial(pair=pair):
            task, attempt = Task(pair.task), Attempt(pair.output)
            verdict = await evaluators.Tests(pair.tests)(task, attempt)
            reflection = await critic([Trial(Brief(task), attempt, verdict)])
            return mark(reflection.text, pair, verdict.feedback).cause, reflection.text

        yield "critic", pair.id, lambda trial=trial: asyncio.run(trial())


def as_judge(model):
    """The same functions with and without their bugs. A verdict that cannot be read passes nothing."""
    judge = JudgeOnTrial(model, seed=SEED)
    for pair in PAIRS:
        for role, output, truth in (("judge of wrong", pair.output, False), ("judge of right", pair.fixed, True)):

            def trial(pair=pair, output=output, truth=truth):
                try:
                    verdict = asyncio.run(judge(Task(pair.task), Attempt(output)))
                except ModelError as error:
                    return not truth, str(error)
                return verdict.passed == truth, verdict.checks[0].feedback

            yield role, pair.id, trial


results = Results("embedded")
repositories = sys.argv[1:] or CANDIDATES
for role_of in (as_actor, as_critic, as_judge):
    for repository in repositories:
        model = f"local:{repository}"
        asyncio.run(actors.Prompt(model).prepare(Task("Load the model before the clock starts.")))
        for role, case, trial in role_of(model):
            if (key := f"{repository}/{role}/{case}") not in results.rows:
                started = time.monotonic()
                right, said = trial()
                results.add(
                    key, model=repository, role=role, right=right, said=said, seconds=time.monotonic() - started
                )

print("| Model | Role | Right | Seconds a case | Right in a minute |\n|---|---|---|---|---|")
for repository in repositories:
    for role in ("actor", "critic", "judge of wrong", "judge of right"):
        rows = [row for row in results.rows.values() if (row["model"], row["role"]) == (repository, role)]
        right = sum(row["right"] for row in rows)
        seconds = sum(row["seconds"] for row in rows)
        cells = f"{rate(right, len(rows))} | {seconds / len(rows):.1f} | {60 * right / seconds:.1f}"
        print(f"| {repository} | {role} | {cells} |")
