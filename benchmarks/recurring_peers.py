"""The recurring tasks through loomflow's Reflexion or dspy's Refine, on the embedded model, the classes taking turns.

Usage: python benchmarks/recurring_peers.py loomflow|dspy [--seed N] [--minutes N]
It resumes, but loomflow then starts without its lessons.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from common import Results
from model_server import serving
from peers.environments import offline, python_with
from recurring_tasks import KINDS, SEED, TASKS

from reflexion.figures.intervals import rate

parser = argparse.ArgumentParser()
parser.add_argument("peer", choices=["loomflow", "dspy"])
parser.add_argument("--seed", type=int, default=SEED)
parser.add_argument("--minutes", type=float, default=30)
options = parser.parse_args()
results = Results(f"recurring-{options.seed}-{options.peer}")


def solve(worker, kind, prompt, truth):
    def exchange(message):
        print(json.dumps(message), file=worker.stdin, flush=True)
        return json.loads(worker.stdout.readline())

    message = exchange([kind.instructions, prompt])
    while "check" in message:
        message = exchange(kind.complaints(message["check"], truth))
    answer = message["answer"]
    return message | {"solved": not kind.complaints(answer, truth) and kind.is_true(answer, truth)}


def waiting():
    for number in range(TASKS):
        for name, kind in KINDS.items():
            if sum(row["seconds"] for row in results.rows.values()) >= options.minutes * 60:
                return
            if (key := f"{name}/{number}") not in results.rows:
                yield key, kind, *kind.tasks(options.seed, TASKS)[number]


with serving(options.seed * 1000) as (url, calls), tempfile.TemporaryDirectory() as scratch:
    command = [python_with(options.peer), Path(__file__).parent / "peers" / "solve.py", options.peer, url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=offline(scratch), **pipes) as worker:
        for key, *task in waiting():
            start, before = time.monotonic(), len(calls)
            row = solve(worker, *task)
            tokens = sum(reply.usage.tokens for _, reply in calls[before:])
            said = [(request.text, reply.text) for request, reply in calls[before:]]
            results.add(key, **row, tokens=tokens, seconds=time.monotonic() - start, calls=said)


def show(name, rows):
    solved, tokens = sum(row["solved"] for row in rows), sum(row["tokens"] for row in rows)
    print(f"| {name} | {rate(solved, len(rows))} | {tokens / len(rows):,.0f} |")


print("| Library | Solved | Tokens a task |\n|---|---|---|")
show(options.peer, list(results.rows.values()))
ours = Results(f"recurring-{options.seed}").rows
same = [key.replace("/", "/auto+lessons/") for key in results.rows]
if all(key in ours for key in same):
    show("reflexion, on the same tasks", [ours[key] for key in same])
