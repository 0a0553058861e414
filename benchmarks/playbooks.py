"""What a playbook saves and costs, with no model.

Usage: python benchmarks/playbooks.py DATA memory|speed
`memory` answers all of Banking77's test rows from its training rows. `speed` learns from 10,000 rows, made by pairing
Banking77's messages, and times that against the embedder alone, and a cold run against one with no playbook.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

from scripted_server import serving

from reflexion import Reflexion, evaluators, reflectors
from reflexion.bench.suites import SUITES
from reflexion.figures.intervals import rate
from reflexion.jobs import Job
from reflexion.memory import FromMemory, Playbook, embedders

ROWS, REPEATS = 10_000, 7
suite = SUITES["banking77"](Path(sys.argv[1]).absolute(), Job())


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "reflexion", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def learn(rows):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return seconds("learn", "rows.jsonl", "--playbook", "playbook")


def memory():
    learn(suite.training)
    print("| Matched by | Asked for | Answered with no call | Right, of those |\n|---|---|---|---|")
    for embedder, precision in (("minilm", 0.95), ("minilm", 0.98), ("none", 0.95)):
        book = Playbook("playbook", embedder=embedder)
        loop = Reflexion(FromMemory(lambda brief: "", book, precision), evaluators.Unchecked(), reflectors.Retry())
        results = [(loop.run_sync(row["prompt"]), row["target"]) for row in suite.rows.values()]
        right = [result.output == target for result, target in results if result.source == "memory"]
        print(f"| {embedder} | {precision} | {rate(len(right), len(results))} | {rate(sum(right), len(right))} |")


def speed():
    draw = random.Random(0)
    by_label = {}
    for row in suite.training:
        by_label.setdefault(row["target"], []).append(row["prompt"].split())
    prompts = {}
    while len(prompts) < ROWS:
        label = draw.choice(suite.training)["target"]
        first, second = draw.choices(by_label[label], k=2)
        prompts[" ".join(first[: len(first) // 2] + second[len(second) // 2 :])] = label
    learning = learn({"prompt": prompt, "target": label} for prompt, label in prompts.items())
    start = time.perf_counter()
    embedders.MiniLM()(list(prompts))
    print(f"learn: {learning / (time.perf_counter() - start):.2f} times the embedder's own time, in {learning:.0f} s")
    with serving() as url:
        run = ("run", "Where is my card?", "--model", "m", "--base-url", url, "--no-check")
        pairs = [(seconds(*run, "--playbook", "playbook"), seconds(*run)) for _ in range(REPEATS)]
    with_it, without = map(median, zip(*pairs, strict=True))
    print(f"a cold run: {with_it / without:.2f} times one with no playbook, in {with_it:.1f} s")


with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
    os.environ.update(REFLEXION_HOME=scratch, REFLEXION_CACHE=scratch)
    {"memory": memory, "speed": speed}[sys.argv[2]]()
