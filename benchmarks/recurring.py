"""Recurring tasks on the embedded model, with and without lessons. Stop it at any time; it resumes.

Usage: python benchmarks/recurring.py [--seed N] [--tasks N] [--only CLASS] [ARM...]
An arm is retry, feedback, critic or auto, with or without +lessons; or told, which is auto with the rules at hand.
ARM:N runs that arm on the first N tasks of each class alone.
"""

import argparse
import random
from functools import partial

from common import RESULTS, Results
from recurring_tasks import KINDS, SEED, TASKS

from reflexion import Reflexion, Task, actors, reflectors
from reflexion.figures.intervals import rate
from reflexion.memory import Lessons

LEARNING = 10  # tasks of each class that do not count for the first try

parser = argparse.ArgumentParser()
parser.add_argument("arms", nargs="*", default=["auto+lessons", "told:10", "critic:5", "retry:5"])
parser.add_argument("--seed", type=int, default=SEED)
parser.add_argument("--tasks", type=int, default=TASKS)
parser.add_argument("--only", choices=KINDS)
options = parser.parse_args()
kinds = {name: kind for name, kind in KINDS.items() if options.only in (None, name)}
arms = {arm: int(count or options.tasks) for arm, _, count in (arm.partition(":") for arm in options.arms)}
results = Results(f"recurring-{options.seed}")


def run(name, kind, arm):
    store = RESULTS / f"recurring-{options.seed}-{name}-{arm}.db"
    memory = Lessons(store) if "lessons" in arm else None
    instructions = "\n".join([kind.instructions, *(kind.rules if arm == "told" else ())])
    for number, (prompt, truth) in enumerate(kind.tasks(options.seed, arms[arm])):
        if (key := f"{name}/{arm}/{number}") not in results.rows:
            seed = options.seed * 1000 + number
            auto = partial(reflectors.Auto, "local", store=store, seed=seed)
            reflector = {
                "retry": reflectors.Retry,
                "feedback": reflectors.Feedback,
                "critic": partial(reflectors.Critic, "local", seed=seed),
                "auto": auto,
                "told": auto,
            }[arm.removesuffix("+lessons")]()
            actor = actors.Prompt("local", instructions=instructions, max_tokens=120, seed=seed)
            result = Reflexion(actor, kind.check, reflector, memory=memory).run_sync(Task(prompt, target=truth))
            solved = result.passed and kind.is_true(result.output, truth)
            results.add(key, solved=solved, tokens=result.spent.tokens, **result.to_dict())
        yield results.rows[key] | {"number": number}


def tokens_per_solved(rows):
    """With a 95% bootstrap interval over the tasks."""

    def ratio(sample):
        solved = sum(row["solved"] for row in sample)
        return sum(row["tokens"] for row in sample) / solved if solved else float("inf")

    if not any(row["solved"] for row in rows):
        return f"none solved in {sum(row['tokens'] for row in rows):,}"
    rng = random.Random(0)
    ratios = sorted(ratio(rng.choices(rows, k=len(rows))) for _ in range(2000))
    return f"{ratio(rows):,.0f} ({ratios[50]:,.0f} to {ratios[-51]:,.0f})".replace("to inf", "and up")


def cells(rows):
    solved, later = sum(row["solved"] for row in rows), [row for row in rows if row["number"] >= LEARNING]
    first = sum(row["solved"] and len(row["trials"]) == 1 for row in later)
    wrong = sum(row["passed"] for row in rows) - solved
    return (
        f"{rate(solved, len(rows))} | {f'{first} of {len(later)}' * bool(later)} | {wrong} | {tokens_per_solved(rows)}"
    )


table = {(name, arm): list(run(name, kind, arm)) for arm in arms for name, kind in kinds.items()}
table |= {("all", arm): [row for name in kinds for row in table[name, arm]] for arm in arms}
print(f"| Class | Arm | Solved | First try, after {LEARNING} tasks | Passed but wrong | Tokens per solved task |")
print("|---" * 6 + "|")
for name in (*kinds, "all"):
    for arm in arms:
        print(f"| {name} | {arm} | {cells(table[name, arm])} |")
