"""How often the demo's first task fails and recovers, with each reflector, on the embedded model.

Usage: python benchmarks/demo.py [FIRST_SEED]
"""

import json
import sys
from pathlib import Path

from common import Results, rate

from reflexion import jobs

EXAMPLE = Path(__file__).parents[1] / "examples" / "orders"
TRUTH = {"customer": "Marie Dubois", "quantity": 3, "country": "FR"}
first_seed = int(sys.argv[1]) if sys.argv[1:] else 1
results = Results("demo")

print(
    "| Reflector | Failed at first | Recovered | With the true values | Tokens per solved run |\n|---|---|---|---|---|"
)
for reflect in ("critic", "feedback", "retry"):
    keys = {seed: f"{reflect}/{seed}" for seed in range(first_seed, first_seed + 10)}
    for seed, key in keys.items():
        if key not in results.rows:
            job = jobs.load(EXAMPLE / "job.toml", {"reflect": reflect, "seed": seed, "memory": False})
            result = jobs.build(job).run_sync((EXAMPLE / "first.txt").read_text().strip())
            results.add(key, tokens=result.spent.tokens, **result.to_dict())
    rows = [results.rows[key] for key in keys.values()]
    failed = [row for row in rows if not row["trials"][0]["verdict"]["passed"]]
    recovered = [row for row in failed if row["passed"]]
    true = sum(TRUTH.items() <= json.loads(row["output"]).items() for row in recovered)
    tokens, solved = sum(row["tokens"] for row in rows), sum(row["passed"] for row in rows)
    cost = f"{tokens / solved:,.0f}" if solved else f"none solved in {tokens:,}"
    print(f"| {reflect} | {len(failed)} of {len(rows)} | {rate(len(recovered), len(failed))} | {true} | {cost} |")
