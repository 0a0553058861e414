"""How often the demo's first task fails and recovers, and how the second task then does.

Usage: python benchmarks/demo.py [SEEDS]
"""

import json
import sys
from pathlib import Path

from common import Results

from reflexion import jobs
from reflexion.figures.intervals import rate
from reflexion.memory import Lessons

EXAMPLE = Path(__file__).parents[1] / "examples" / "orders"
FIRST = {"customer": "marie dubois", "item": "desk lamp", "quantity": 3, "country": "fr"}
SECOND = {"customer": "luca rossi", "item": "office chair", "quantity": 2, "country": "it"}


def is_true(output, truth):
    """The item may be in the plural."""
    order = json.loads(output.lower())
    return order | {"item": order["item"].removesuffix("s")} == truth


results = Results("demo")
seeds = range(1, 1 + (int(sys.argv[1]) if sys.argv[1:] else 10))
for seed in seeds:
    if str(seed) not in results.rows:
        loop = jobs.build(jobs.load(EXAMPLE / "job.toml", {"seed": seed}), memory=Lessons(":memory:"))
        first, second = (loop.run_sync((EXAMPLE / name).read_text().strip()) for name in ("first.txt", "second.txt"))
        results.add(str(seed), first=first.to_dict(), second=second.to_dict())

print("| Order | Passed at the first try | Passed with the true values |\n|---|---|---|")
for order, truth in (("first", FIRST), ("second", SECOND)):
    rows = [results.rows[str(seed)][order] for seed in seeds]
    at_once = sum(row["passed"] and len(row["trials"]) == 1 for row in rows)
    true = sum(row["passed"] and is_true(row["output"], truth) for row in rows)
    print(f"| {order} | {rate(at_once, len(rows))} | {rate(true, len(rows))} |")
