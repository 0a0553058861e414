"""Learning from labels, against dspy and ace-framework: one model, the same rows, and one budget for tuning.

Usage: PYTHONPATH=benchmarks python benchmarks/race/run.py DATA [SET METHOD ROWS] [--budget TOKENS]
It tunes METHOD on the training rows of SET, and tries it on the first ROWS test rows. It resumes, and a larger ROWS
extends it. With DATA alone, it prints what has been measured.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from common import RESULTS, Results
from peers.environments import offline, python_with
from server import Meter, serving

from reflexion import Reflexion, actors, evaluators, models, reflectors
from reflexion.bench.suites import SUITES
from reflexion.figures.intervals import rate
from reflexion.jobs import Job
from reflexion.memory import Playbook

SETS = ("banking77", "hotels", "formula")
PEERS = {"BootstrapFewShot": "dspy", "KNNFewShot": "dspy", "GEPA": "dspy", "ACE": "ace"}
# "examples" is `reflexion learn` with no model, and "learn" is that with the model and the budget.
METHODS = ("nothing", "examples", "learn", *PEERS)
LONGEST_ANSWER = 200  # tokens

parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("set", nargs="?", choices=SETS)
parser.add_argument("method", nargs="?", choices=METHODS)
parser.add_argument("rows", nargs="?", type=int, default=200)
parser.add_argument("--budget", type=int, default=40_000)
options = parser.parse_args()
results = Results(f"race-{options.budget}")


@contextmanager
def ours(suite, url, scratch):
    playbook = RESULTS / f"race-{suite.name}-{options.method}"
    if options.method != "nothing":
        training = Path(scratch, "train.jsonl")
        training.write_text("".join(json.dumps(row) + "\n" for row in suite.training))
        command = [sys.executable, "-m", "reflexion", "learn", training, "--playbook", playbook, "--yes"]
        command += ["--instructions", suite.instructions]
        if options.method == "learn":
            command += ["--model", "m", "--base-url", url, "--concurrency", "1", "--max-tokens", str(LONGEST_ANSWER)]
            command += ["--total-tokens", str(options.budget)]
        subprocess.run(command, env=os.environ | {"REFLEXION_HOME": scratch}, check=True)
    model = models.Hosted("m", base_url=url, timeout=3000)
    actor = actors.Prompt(model, instructions=suite.instructions, max_tokens=LONGEST_ANSWER)
    memory = None if options.method == "nothing" else Playbook(playbook)
    loop = Reflexion(actor, evaluators.Unchecked(), reflectors.Retry(), attempts=1, memory=memory)
    yield lambda prompt: {"answer": loop.run_sync(prompt).output or ""}


@contextmanager
def theirs(suite, url, scratch):
    peer = PEERS[options.method]
    command = [python_with(peer), Path(__file__).with_name("peer.py"), peer]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=offline(scratch), cwd=scratch, **pipes) as worker:

        def exchange(message):
            print(json.dumps(message), file=worker.stdin, flush=True)
            return json.loads(worker.stdout.readline())

        plan = {"url": url, "method": options.method, "budget": options.budget, "longest": LONGEST_ANSWER}
        message = exchange(plan | {"name": suite.name, "instructions": suite.instructions, "training": suite.training})
        while "grade" in message:
            message = exchange(suite.is_right(*message["grade"]))
        yield exchange


def race(suite):
    meter = Meter()
    name = f"{suite.name}/{options.method}"
    library = theirs if options.method in PEERS else ours
    with serving(meter) as url, tempfile.TemporaryDirectory() as scratch, library(suite, url, scratch) as answer:
        results.add(f"{name}/tuning", tokens=meter.tokens, calls=meter.calls, seconds=meter.seconds)
        for number, row in enumerate(list(suite.rows.values())[: options.rows]):
            tokens, seconds = meter.tokens, meter.seconds
            given = answer(row["prompt"])
            right = suite.is_right(given["answer"].strip(), row["target"])
            cost = {"tokens": meter.tokens - tokens, "seconds": meter.seconds - seconds}
            results.add(f"{name}/{number}", **given, target=row["target"], right=right, **cost)


def answers_of(name):
    rows = []
    while f"{name}/{len(rows)}" in results.rows:
        rows.append(results.rows[f"{name}/{len(rows)}"])
    return rows


def show():
    print("| Set | Method | Tuning tokens | Right | Tokens a task | `examples`, on the same rows |")
    print("|---|---|---|---|---|---|")
    for name in SETS:
        reference = answers_of(f"{name}/examples")
        for method in METHODS:
            rows = answers_of(f"{name}/{method}")
            if rows:
                tuning = results.rows[f"{name}/{method}/tuning"]["tokens"]
                right = rate(sum(row["right"] for row in rows), len(rows))
                serving_tokens = sum(row["tokens"] for row in rows) / len(rows)
                same = sum(row["right"] for row in reference[: len(rows)]) if len(reference) >= len(rows) else ""
                print(f"| {name} | {method} | {tuning:,} | {right} | {serving_tokens:,.0f} | {same} |")


if options.method:
    race(SUITES[options.set](options.data, Job()))
show()
