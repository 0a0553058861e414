"""The server's pages and API over 10,000 and 100,000 runs. Usage: python benchmarks/server_scale.py [--postgres A B]

A and B are the addresses of two empty databases.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from statistics import median

import httpx

from reflexion import Brief, Reflection, Task, Usage, Verdict, events
from reflexion.journal.record import RunRecord
from reflexion.memory import Lessons
from reflexion.redact import Redactor
from reflexion.server import tokens
from reflexion.store import Store

SIZES, USERS, DAYS, REQUESTS = (10_000, 100_000), 20, 30, 15
PLACES = (
    *("/", "/runs", "/runs?status=failed", "/runs?status=waiting", "/runs?before={middle}", "/runs?q=invoice"),
    *("/runs?q=absent", "/runs/{run}", "/review", "/lessons", "/api/runs", "/api/runs/{run}", "/api/stats", "/metrics"),
)


def history(rng, number, at):
    kind = rng.choice(["invoice", "order", "ticket"])
    task = Task(f"Turn {kind} {number} into JSON, with its date and total.", user=f"user{number % USERS}")
    yield events.Started(task, at=at)
    for attempt in (1, 2, 3):
        yield events.Briefed(Brief(task, attempt=attempt), at=at)
        yield events.Charged("actor", Usage(rng.randrange(100, 400), 40, cost=1e-4), at=at)
        yield events.Acted(f'{{"total": {rng.randrange(999)}}}', at=at)
        yield events.Judged(Verdict(passed := rng.random() < 0.6, feedback="The total is wrong."), at=at)
        if passed or attempt == 3:
            yield events.Ended("passed" if passed else "attempts", at=at + rng.expovariate(0.2))
            return
        yield events.Reflected(Reflection("Add the tax."), at=at)


def fill(location, size):
    """Returns an admin's token, a user's, and what the addresses need."""
    store, rng, now, redact = Store(location), random.Random(1), time.time(), Redactor({})
    for start in range(0, size, 20):
        with store.writing() as connection:
            for number in range(start, start + 20):
                record, run_id = RunRecord(store, redact), f"{rng.getrandbits(64):016x}"
                for event in history(rng, number, now - (size - number) / size * DAYS * 86_400):
                    record.write(connection, replace(event, run_id=run_id))
    Lessons(store, embedder=None).import_({"text": f"Rule {n}.", "user": f"user{n % USERS}"} for n in range(1000))
    with store.writing() as connection:
        connection.exec_driver_sql("ANALYZE" if store.is_postgres else "SELECT 1")  # as autovacuum would have
    slots = {"run": run_id, "middle": f"{now - DAYS * 43_200:.9f}-0"}
    return tokens.create(store, None), tokens.create(store, f"user{(size - 1) % USERS}"), slots


def serve(stack, location):
    command = [sys.executable, "-m", "reflexion", "serve", "--port", "0", "--rate", "100000", "--store", location]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.terminate)
    url = re.search(r"http://127\S+", process.stdout.readline())[0]
    return stack.enter_context(httpx.Client(base_url=url, trust_env=False, timeout=60))


def milliseconds(client, place, token):
    start = time.perf_counter()
    client.get(place, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    return 1000 * (time.perf_counter() - start)


parser = argparse.ArgumentParser()
parser.add_argument("--postgres", nargs=2)
with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
    locations = parser.parse_args().postgres or [f"{folder}/{size}.db" for size in SIZES]
    filled = [fill(location, size) for location, size in zip(locations, SIZES, strict=True)]
    clients = [serve(stack, location) for location in locations]
    print(
        "| Address | Admin: 10,000 runs, ms | 100,000 | Ratio | One user: 10,000 | 100,000 | Ratio |\n"
        + "|---" * 7
        + "|"
    )
    for place in PLACES:
        cells = []
        for who in (0, 1):
            turns = [
                [
                    milliseconds(client, place.format(**made[2]), made[who])
                    for client, made in zip(clients, filled, strict=True)
                ]
                for _ in range(REQUESTS)
            ]
            small, large = map(median, zip(*turns, strict=True))
            cells.append(f"{small:.1f} | {large:.1f} | {large / small:.2f}")
        print(f"| `{place}` | {' | '.join(cells)} |", flush=True)
