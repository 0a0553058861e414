"""Ways to word a brief, side by side on the same tasks, with the embedded model. Stop it at any time; it resumes.

Usage: python benchmarks/prompts.py retries|repeats|lessons [--seed N] [--tasks N] [--mbpp DATA SPLIT] [VARIANT...]
retries: the second attempt after one shared failure. repeats: the third, after a second that repeated the first.
lessons: the first attempt, given one lesson for each rule. The tasks are the recurring ones, or MBPP's.
"""

import argparse
import re
from dataclasses import replace
from pathlib import Path

from common import RESULTS, Results
from recurring_tasks import KINDS, WORDED_ON

from reflexion import Lesson, Reflection, Reflexion, Task, actors, reflectors
from reflexion.bench.experiment import experiment
from reflexion.bench.suites.mbpp import MBPP
from reflexion.core.text import plain
from reflexion.figures.intervals import rate
from reflexion.jobs import Job
from reflexion.models import Cached

parser = argparse.ArgumentParser()
parser.add_argument("part", choices=["retries", "repeats", "lessons"])
parser.add_argument("variants", nargs="*")
parser.add_argument("--seed", type=int, default=7)
parser.add_argument("--tasks", type=int, default=8)
parser.add_argument("--classes", nargs="+", choices=KINDS, default=WORDED_ON)
parser.add_argument("--mbpp", nargs=2)
options = parser.parse_intermixed_args()
results = Results(f"prompts-{options.part}-{options.seed}")
model = Cached("local", RESULTS / "replies.db")

TASK, OUTPUT = "{task}", "Your last answer:\n```\n{last_output}\n```"
FEEDBACK, NOTES = "It failed its check:\n```\n{feedback}\n```", "Notes from your earlier attempts:\n{reflections}"
AGAIN = "{again}"
LESSONS = "Keep to these rules, where they apply:\n```\n{lessons}\n```"
AS_LESSONS = "Lessons from earlier tasks. Follow those that apply:\n```\n{lessons}\n```"
RULES = "Rules for the answer, learned from earlier tasks:\n{lessons}"


async def afresh(trials):
    return Reflection(trials[-1].verdict.feedback, revise=False)


async def checked_critic(trials):
    """The critic, unless it speaks of nothing that the check found fault with, or quotes what is nowhere."""
    reflection, last = await reflectors.Critic(model, seed=options.seed)(trials), trials[-1]
    evidence = f"{last.task.prompt} {last.attempt.text} {last.verdict.feedback}".lower()
    faulted = set(re.findall(r"[a-z]{4,}", last.verdict.feedback.lower())) - {"must", "found", "error"}
    quoted = re.findall(r'["`]([^"`\n]+)["`]', reflection.text.lower())
    holds = any(word in reflection.text.lower() for word in faulted) and (not quoted or quoted[0] in evidence)
    return reflection if holds else await reflectors.Feedback()(trials)


def retrying(reflector, *parts, **changes):
    template = "\n\n".join(parts or (TASK, OUTPUT, FEEDBACK, NOTES, AGAIN))

    def run(actor, check, task, kind):
        first = replace(actor, template="\n\n".join((TASK, OUTPUT, FEEDBACK, AGAIN)))
        later = replace(actor, template=template, **changes)
        shared = 2 if options.part == "repeats" else 1

        async def act(brief):
            return await (first if brief.attempt <= shared else later)(brief)

        async def reflect(trials):
            return await (reflectors.Feedback() if len(trials) < shared else reflector)(trials)

        def unrepeated(trials):
            return len(trials) == shared == 2 and trials[0].attempt.text != trials[1].attempt.text

        result = Reflexion(act, check, reflect, attempts=shared + 1, stop=[unrepeated]).run_sync(task)
        return result if len(result.trials) > shared else None

    return run


def knowing(*parts, examples=False):
    def run(actor, check, task, kind):
        lessons = [Lesson(f"{rule} {example * examples}".strip()) for rule, example in kind.rules.items()]

        async def act(brief):
            return await replace(actor, template="\n\n".join(parts))(replace(brief, lessons=tuple(lessons)))

        return Reflexion(act, check, reflectors.Retry(), attempts=1).run_sync(task)

    return run


VARIANTS = {
    "retries": {
        "retry": retrying(reflectors.Retry()),
        "revise": retrying(reflectors.Feedback()),
        "revise-task-last": retrying(reflectors.Feedback(), OUTPUT, FEEDBACK, TASK, AGAIN),
        "afresh": retrying(afresh),
        "afresh-task-last": retrying(afresh, NOTES, TASK),
        "critic": retrying(reflectors.Critic(model, seed=options.seed)),
        "critic-checked": retrying(checked_critic),
    },
    "repeats": {
        "afresh": retrying(afresh),
        "hotter": retrying(afresh, temperature=1.0),
        "critic": retrying(reflectors.Critic(model, seed=options.seed)),
    },
    "lessons": {
        "rule": knowing(LESSONS, TASK),
        "rule-and-example": knowing(LESSONS, TASK, examples=True),
        "task-first": knowing(TASK, LESSONS),
        "as-lessons": knowing(AS_LESSONS, TASK),
        "as-rules": knowing(RULES, TASK),
    },
}[options.part]


def cases():
    if options.mbpp:
        suite = MBPP(Path(options.mbpp[0]), Job(model="local", seed=options.seed))
        tasks = experiment(suite, n=options.tasks, signal=None, actor=None, split=options.mbpp[1], arms=None).tasks
        actor = actors.Prompt(model, extract="python", max_tokens=300, seed=options.seed)
        yield from ((f"mbpp/{task.id}", actor, suite.signal("examples"), task, None) for task in tasks)
        return
    for name, kind in ((name, KINDS[name]) for name in options.classes):
        for number, (prompt, truth) in enumerate(kind.tasks(options.seed, options.tasks)):
            actor = actors.Prompt(model, instructions=kind.instructions, max_tokens=120, seed=options.seed + number)
            yield f"{name}/{number}", actor, kind.check, Task(prompt, target=truth), kind


chosen, table = options.variants or VARIANTS, {}
for name, actor, check, task, kind in cases():
    for variant in chosen:
        if (key := f"{name}/{variant}") not in results.rows:
            if result := VARIANTS[variant](actor, check, task, kind):
                faults = [len(trial.verdict.feedback.splitlines()) for trial in result.trials]
                results.add(
                    key,
                    solved=result.passed and (not kind or kind.is_true(result.output, task.target)),
                    fewer=len(faults) > 1 and faults[-1] < faults[-2] and result.trials[-1].attempt.output is not None,
                    repeated=result.trials[-1].attempt.text in [trial.attempt.text for trial in result.trials[:-1]],
                    tokens=result.spent.with_replays.tokens,
                    trials=plain(result.trials),
                )
            else:
                results.add(key)
        table.setdefault(variant, []).append(results.rows[key])

print("| Variant | Solved | Fewer complaints | Repeated | Tokens a task |\n" + "|---" * 5 + "|")
for variant, rows in table.items():
    rows = [row for row in rows if "solved" in row]
    solved, fewer, repeated, tokens = (sum(row[x] for row in rows) for x in ("solved", "fewer", "repeated", "tokens"))
    print(f"| {variant} | {rate(solved, len(rows))} | {fewer} | {repeated} | {tokens / max(len(rows), 1):,.0f} |")
