"""How soon a harmful lesson is retired, and whether a helpful one survives. A seeded simulation on the real store.

Usage: python benchmarks/retirement.py [TRIALS]
"""

import asyncio
import random
import statistics
import sys

from reflexion import Reflexion, reflectors
from reflexion.figures.intervals import rate
from reflexion.memory import Lessons

trials = int(sys.argv[1]) if sys.argv[1:] else 200


async def recalls_until_retired(without, with_it, recalls, seed):
    lessons, rng = Lessons(":memory:", embedder=None, seed=seed), random.Random(seed)
    lesson = lessons.add("Round prices up")

    async def actor(brief):
        return rng.random() < (with_it if brief.lessons else without)

    async def check(task, attempt):
        return attempt.output

    loop = Reflexion(actor, check, reflectors.Retry(), attempts=1, memory=lessons)
    for number in range(1, recalls + 1):
        await loop.run("Round these prices")
        if lessons.get(lesson.id).status == "retired":
            return number
    return None


print("| First try, without and with the lesson | Recalls | Retired | Median recalls until then |\n|---|---|---|---|")
HARMFUL = [(1, 0, 40), (0.8, 0, 40), (0.5, 0, 40), (0.8, 0.2, 100)]
HARMLESS = [(0.2, 0.6, 200), (0.5, 0.5, 500)]
for without, with_it, recalls in (*HARMFUL, *HARMLESS):
    count = trials if without > with_it else trials // 2
    ends = [asyncio.run(recalls_until_retired(without, with_it, recalls, seed)) for seed in range(1000, 1000 + count)]
    retired = [end for end in ends if end]
    median = f"{statistics.median(retired):.0f}" if retired else "-"
    print(f"| {without:.0%}, {with_it:.0%} | {recalls} | {rate(len(retired), count)} | {median} |")
