"""`reflexion batch` with the embedded model, under real ruff and real pytest, with memory and without. It resumes.

Usage: python benchmarks/real_checks/run.py [SEED]
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tasks import UNDER_PYTEST, UNDER_RUFF

from reflexion.figures.intervals import rate

HERE = Path(__file__).parent
SEED = sys.argv[1] if sys.argv[1:] else "1"
INSTRUCTIONS = "Write one short Python function. Answer with the code alone."
CHECKS = {
    "ruff": (
        "ruff check --isolated --no-cache --select ANN001,ANN201,D103,T201 {}",
        [{"id": str(number), "prompt": prompt} for number, prompt in enumerate(UNDER_RUFF)],
    ),
    "pytest": (
        "cp {} solution.py && python -B -m pytest -c /dev/null -p no:cacheprovider test_house.py",
        [{"id": name, "prompt": prompt, "target": target} for name, prompt, target in UNDER_PYTEST],
    ),
}
# Without memory a task's first attempt does not depend on the later attempts of others, so none are paid for.
ARMS = {"memory": [], "no memory": ["--no-memory", "--attempts", "1"]}


def run(name, arm):
    check, tasks = CHECKS[name]
    folder = HERE.parent / "results" / f"real-checks-{SEED}" / f"{name}-{arm.replace(' ', '-')}"
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(HERE / "test_house.py", folder)
    (folder / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
    command = ["reflexion", "batch", "tasks.jsonl", "--out", "results.jsonl", "--store", "store.db"]
    command += ["--model", "local", "--seed", SEED, "--max-tokens", "200", "--instructions", INSTRUCTIONS]
    subprocess.run([*command, "--check", check, *ARMS[arm]], cwd=folder, stdout=sys.stderr, check=False)
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


table = {(name, arm): run(name, arm) for arm in ARMS for name in CHECKS}
print("| Check | Arm | Passed at the first try | Solved | Tokens per solved task |\n|---|---|---|---|---|")
for (name, arm), rows in sorted(table.items()):
    first = sum(row["passed"] and len(row["trials"]) == 1 for row in rows)
    solved = sum(row["passed"] for row in rows)
    tokens = sum(row["spent"]["input_tokens"] + row["spent"]["output_tokens"] for row in rows)
    cost = f"{tokens / solved:,.0f}" if solved else f"none solved in {tokens:,}"
    print(f"| {name} | {arm} | {rate(first, len(rows))} | {solved} | {cost} |")
