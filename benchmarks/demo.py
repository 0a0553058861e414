"""How often the demo's first task fails and recovers, with each reflector, and how the second task then does.

Usage: python benchmarks/demo.py [FIRST_SEED]
"""

import json
import sys
from pathlib import Path

from common import Results

from reflexion import jobs
from reflexion.core.intervals import rate
from reflexion.memory import Lessons

EXAMPLE = Path(__file__).parents[1] / "examples" / "orders"
FIRST = {"customer": "marie dubois", "item": "desk lamp", "quantity": 3, "country": "fr"}
SECOND = {"customer": "luca rossi", "item": "office chair", "quantity": 2, "country": "it"}


def is_true(output, truth):
    """The item may be in the plural."""
    order = json.loads(output.lower())
    return order | {"item": order["item"].removesuffix("s")} == truth


first_seed = int(sys.argv[1]) if sys.argv[1:] else 1
results, job_reflector = Results("demo"), jobs.load(EXAMPLE / "job.toml").reflect

print(
    "| Reflector | Failed at first | Recovered | With the true values | Tokens per solved run |\n|---|---|---|---|---|"
)
for reflect in ("critic", "feedback", "retry"):
    keys = {seed: f"{reflect}/{seed}" for seed in range(first_seed, first_seed + 10)}
    for seed, key in keys.items():
        if key not in results.rows:
            job = jobs.load(EXAMPLE / "job.toml", {"reflect": reflect, "seed": seed})
            loop = jobs.build(job, memory=Lessons(":memory:") if reflect == job_reflector else None)
            result = loop.run_sync((EXAMPLE / "first.txt").read_text().strip())
            second = loop.run_sync((EXAMPLE / "second.txt").read_text().strip()).to_dict() if loop.memory else None
            results.add(key, tokens=result.spent.tokens, second=second, **result.to_dict())
    rows = [results.rows[key] for key in keys.values()]
    failed = [row for row in rows if not row["trials"][0]["verdict"]["passed"]]
    recovered = [row for row in failed if row["passed"]]
    true = sum(is_true(row["output"], FIRST) for row in recovered)
    tokens, solved = sum(row["tokens"] for row in rows), sum(row["passed"] for row in rows)
    cost = f"{tokens / solved:,.0f}" if solved else f"none solved in {tokens:,}"
    print(f"| {reflect} | {len(failed)} of {len(rows)} | {rate(len(recovered), len(failed))} | {true} | {cost} |")

seconds = [results.rows[f"{job_reflector}/{seed}"]["second"] for seed in keys]
at_once = [row for row in seconds if row["passed"] and len(row["trials"]) == 1]
true = sum(is_true(row["output"], SECOND) for row in at_once)
print(f"\nThe second task passed at the first try in {rate(len(at_once), len(seconds))}, {true} with the true values.")
