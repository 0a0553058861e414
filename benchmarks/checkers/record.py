"""Run each case's real checker on its answers, and write what it printed into the case file.

Usage: python benchmarks/checkers/record.py FILE.jsonl   (the cases' programs must be on PATH)
"""

import asyncio
import json
import re
import sys
import tempfile
from pathlib import Path

from reflexion.sandbox.shell import ShellCommand


def printed(case, answer, folder, should_pass):
    command = ShellCommand(case["command"], "the checker", 300, folder)
    outcome = asyncio.run(command.run_on(answer, "output" + case.get("suffix", ".txt")))
    said = "\n".join(filter(None, (outcome.stdout.strip(), outcome.stderr.strip())))
    if (outcome.status == 0) != should_pass:
        sys.exit(f"{case['checker']} ended with status {outcome.status} on:\n{answer}\n{said}")
    said = said.replace(folder, "<project>")
    return re.sub(r"/[\w./-]+/(?=node_modules/|site-packages/|lib/python)", "<installed>/", said)


path = Path(sys.argv[1])
cases = [json.loads(line) for line in path.read_text().splitlines()]
for case in cases:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in case["files"].items():
            Path(folder, name).write_text(text)
        for task in case["tasks"]:
            task["feedback"] = printed(case, task["bad"], folder, should_pass=False)
            task["on_passing"] = printed(case, task["good"], folder, should_pass=True)
path.write_text("".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases))
