"""How many seeded bugs `fix` mends with the embedded model, under each reflector.

Usage: python benchmarks/fix.py [shop|library] [REFLECTOR...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import Results
from fix_projects import LIBRARY, SHOP

from reflexion import Task, jobs
from reflexion.figures.intervals import rate
from reflexion.repair.recipe import REQUEST

name, *reflectors = sys.argv[1:] or ["shop"]
project, results = {"shop": SHOP, "library": LIBRARY}[name], Results("fix")


def mend(bug: str, reflect: str) -> dict:
    path, right, wrong = project.bugs[bug]
    with tempfile.TemporaryDirectory() as folder:
        for file, text in project.files.items():
            Path(folder, file).parent.mkdir(exist_ok=True)
            Path(folder, file).write_text(text.replace(right, wrong) if file == path else text)
        check = f"{sys.executable} -m pytest -q"
        options = {"model": "local", "check": check, "check_folder": folder, "reflect": reflect, "seed": 1}
        result = jobs.fix(jobs.load(None, options), Task(REQUEST))
        if result.passed:
            result.output.apply()
        hidden = subprocess.run([sys.executable, "-B", "-c", project.hidden], cwd=folder, capture_output=True)
    return {"true": result.passed and hidden.returncode == 0, "tokens": result.spent.tokens, **result.to_dict()}


print(
    "| Reflector | Mended | At the first try | Pass hidden asserts too | Tokens per mended bug |\n|---|---|---|---|---|"
)
for reflect in reflectors or ("critic", "feedback", "retry"):
    keys = {bug: f"{name}/{reflect}/{bug}" for bug in project.bugs}
    for bug, key in keys.items():
        if key not in results.rows:
            results.add(key, **mend(bug, reflect))
    rows = [results.rows[key] for key in keys.values()]
    mended = [row for row in rows if row["passed"]]
    at_once, tokens = sum(len(row["trials"]) == 1 for row in mended), sum(row["tokens"] for row in rows)
    cost = f"{tokens / len(mended):,.0f}" if mended else f"none mended in {tokens:,}"
    print(f"| {reflect} | {rate(len(mended), len(rows))} | {at_once} | {sum(row['true'] for row in rows)} | {cost} |")
