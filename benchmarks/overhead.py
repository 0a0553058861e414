"""What the loop itself costs, beside three peers: one scripted task that fails three times, with two reflections.

Usage: python benchmarks/overhead.py [ROUNDS]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from peers.environments import offline, python_with
from scripted_server import serving

PEERS = ("loomflow", "dspy", "langgraph")
RUNS = 40
MEASURE = Path(__file__).parent / "peers" / "measure.py"
rounds = int(sys.argv[1]) if sys.argv[1:] else 5

with serving() as url, tempfile.TemporaryDirectory() as scratch:
    commands = {peer: [python_with(peer), MEASURE, peer, url, str(RUNS)] for peer in PEERS}
    commands["bare pydantic-ai"] = [sys.executable, MEASURE, "pydantic_ai", url, str(RUNS)]
    commands["reflexion"] = [sys.executable, MEASURE, "reflexion", url, str(RUNS)]
    commands["reflexion, with the journal"] = [*commands["reflexion"], f"{scratch}/journal.db"]
    subprocess.run([sys.executable, "-m", "compileall", "-q", MEASURE.parents[2] / "src"], check=True)
    env = offline(scratch)
    samples = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            samples[name].append(json.loads(subprocess.check_output(command, env=env).splitlines()[-1]))

columns = ("cpu", "import", "first run")
medians = {name: [statistics.median(one[key] for one in rows) for key in columns] for name, rows in samples.items()}
best = [min(medians[peer][column] for peer in PEERS) for column in range(len(columns))]
print("| Library | CPU per attempt | Import | Import and first run |\n" + "|---" * 4 + "|")
for name, row in medians.items():
    cells = (
        f"{seconds / least:.2f} ({seconds * 1000:,.{seconds < 0.05:d}f} ms)"
        for seconds, least in zip(row, best, strict=True)
    )
    print(f"| {name} | {' | '.join(cells)} |")
