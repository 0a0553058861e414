"""Recurring tasks on the embedded model, with and without lessons. Stop it at any time; it resumes.

Usage: python benchmarks/recurring.py [--seed N] [--tasks N] [--only CLASS] [ARM...]
An arm is retry, feedback, critic or auto, with or without +lessons.
"""

import argparse
import random
from functools import partial

from common import RESULTS, Results
from recurring_tasks import KINDS

from reflexion import Reflexion, Task, actors, reflectors
from reflexion.core.intervals import rate
from reflexion.memory import Lessons

parser = argparse.ArgumentParser()
parser.add_argument("arms", nargs="*", default=["retry", "critic", "feedback", "feedback+lessons", "auto+lessons"])
parser.add_argument("--seed", type=int, default=2)
parser.add_argument("--tasks", type=int, default=20)
parser.add_argument("--only", choices=KINDS)
options = parser.parse_args()
kinds = {name: kind for name, kind in KINDS.items() if options.only in (None, name)}
results = Results(f"recurring-{options.seed}")


def run(name, kind, arm):
    store = RESULTS / f"recurring-{options.seed}-{name}-{arm}.db"
    memory = Lessons(store) if "lessons" in arm else None
    for number, (prompt, truth) in enumerate(kind.tasks(options.seed, options.tasks)):
        if (key := f"{name}/{arm}/{number}") not in results.rows:
            seed = options.seed * 1000 + number
            reflector = {
                "retry": reflectors.Retry,
                "feedback": reflectors.Feedback,
                "critic": partial(reflectors.Critic, "local", seed=seed),
                "auto": partial(reflectors.Auto, "local", store=store, seed=seed),
            }[arm.removesuffix("+lessons")]()
            actor = actors.Prompt("local", instructions=kind.instructions, max_tokens=120, seed=seed)
            result = Reflexion(actor, kind.check, reflector, memory=memory).run_sync(Task(prompt, target=truth))
            solved = result.passed and kind.is_true(result.output, truth)
            results.add(key, solved=solved, tokens=result.spent.tokens, **result.to_dict())
        yield results.rows[key]


def tokens_per_solved(rows):
    """With a 95% bootstrap interval over the tasks."""

    def ratio(sample):
        solved = sum(row["solved"] for row in sample)
        return sum(row["tokens"] for row in sample) / solved if solved else float("inf")

    if not any(row["solved"] for row in rows):
        return f"none solved in {sum(row['tokens'] for row in rows):,}"
    rng = random.Random(0)
    ratios = sorted(ratio(rng.choices(rows, k=len(rows))) for _ in range(2000))
    return f"{ratio(rows):,.0f} ({ratios[50]:,.0f} to {ratios[-51]:,.0f})"


table = {(name, arm): list(run(name, kind, arm)) for arm in options.arms for name, kind in kinds.items()}
table |= {("all", arm): [row for name in kinds for row in table[name, arm]] for arm in options.arms}
print("| Class | Arm | Solved | At the first try | Passed but wrong | Tokens per solved task |\n" + "|---" * 6 + "|")
for name in (*kinds, "all"):
    for arm in options.arms:
        rows = table[name, arm]
        solved = [row for row in rows if row["solved"]]
        first, wrong = sum(len(row["trials"]) == 1 for row in solved), sum(row["passed"] for row in rows) - len(solved)
        print(f"| {name} | {arm} | {rate(len(solved), len(rows))} | {first} | {wrong} | {tokens_per_solved(rows)} |")
