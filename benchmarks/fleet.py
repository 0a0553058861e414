"""A batch on real workers, Temporal and PostgreSQL, against a model on loopback. All are started here.

Usage: python benchmarks/fleet.py faults [TASKS [SEED]]    three workers, ten kills and a crash of the database
       python benchmarks/fleet.py throughput               1, 2 and 4 workers, and a model that takes two seconds
"""

import json
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from reflexion.journal import Journal
from reflexion.memory import Lessons

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import postgres
import temporal
from forking import Command
from support import LoopbackServer, eventually

SCHEMA = {"properties": {"country": {"type": "string", "pattern": "^[A-Z]{2}$"}}}
PER_WORKER = 8


class Site:
    """Users have two tasks each. One fails at first unless its user has learned the lesson by then."""

    def __init__(self, stack, tasks, latency):
        self._stack, self._latency, self.times = stack, latency, []
        self.database = stack.enter_context(postgres.Server(postgres.programs(), durable=True))
        self.model, self.store = stack.enter_context(LoopbackServer()), self.database.new_database()
        self.model.script = [self._reply]
        self._options = ("--temporal", stack.enter_context(temporal.server(temporal.program())), "--store", self.store)
        Path("schema.json").write_text(json.dumps(SCHEMA))
        Path("job.toml").write_text('schema = "schema.json"\nreflect = "feedback"\n[lessons]\nembedder = "none"\n')
        rows = (f"{n},Where does order #{n}# go?,user{n % (tasks // 2)}\n" for n in range(tasks))
        Path("tasks.csv").write_text("id,prompt,user\n" + "".join(rows))

    def worker(self):
        return self._stack.enter_context(temporal.Worker(*self._options, "--concurrency", PER_WORKER))

    def client(self, workers):
        options = ("--job", "job.toml", "--out", "out.jsonl", "--concurrency", 2 * PER_WORKER * workers)
        command = Command("batch", "tasks.csv", *self._options, *self.model.options, *options)
        return self._stack.enter_context(command)

    def results(self, client):
        assert client.wait(3600) == 0, client.stderr
        return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]

    def _reply(self, request):
        self.times.append(time.monotonic())
        time.sleep(self._latency)
        return json.dumps({"country": "FR" if "[A-Z]" in request["messages"][-1]["content"] else "France"})


@contextmanager
def site(tasks, latency):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.chdir(folder)
        yield Site(stack, tasks, latency)


def faults(tasks=2000, seed=1):
    chance = random.Random(seed)
    with site(tasks, latency=0.5) as here:
        workers = [here.worker().ready() for _ in range(3)]
        client, crash = here.client(3), chance.randrange(11)
        for number, calls in enumerate(sorted(chance.sample(range(10, int(1.4 * tasks)), 11))):
            eventually(lambda calls=calls: len(here.times) >= calls, 900)
            if number == crash:
                for worker in workers:
                    worker.ready()  # one that starts without its store exits
                here.database.crash()
                time.sleep(3)
                here.database.start()
            else:
                victim = chance.randrange(3)
                workers[victim].ready().kill()
                workers[victim] = here.worker()
            assert client.poll() is None, f"the batch ended before the faults did: {client.stderr}"
        lines = here.results(client)
        runs, lessons = Journal(here.store).runs(limit=None), Lessons(here.store, embedder=None)
        kept = lessons.list(everyone=True)
        booked = {line["id"]: line["usage"]["actor"]["calls"] for line in lines}
        asked = Counter(re.search(r"#(\d+)#", prompt)[1] for prompt in here.model.prompts)
        taught = Counter(lesson["id"] for line in lines for lesson in line["learned"])
        shown = Counter(lesson["id"] for line in lines for lesson in line["trials"][0]["brief"]["lessons"])
        figures = {
            "Tasks": tasks,
            "Lost": len({str(n) for n in range(tasks)} - {line["id"] for line in lines if line["passed"]}),
            "Results twice": len(lines) - len(booked),
            "Runs in the journal without a result, or the reverse": len(
                {run.run_id for run in runs} ^ {line["run_id"] for line in lines}
            ),
            "Lessons": len(kept),
            "Lessons with a wrong count": sum(lesson.count != taught[lesson.id] for lesson in kept),
            "Lessons with a wrong number of outcomes": sum(
                len(lessons.outcomes(one.id)) != shown[one.id] for one in kept
            ),
            "Model calls in the results": sum(booked.values()),
            "Model calls repeated": sum(asked.values()) - sum(booked.values()),
        }
        with psycopg.connect(here.store) as connection:
            size = connection.execute(
                "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
                " WHERE relname NOT IN ('reflexion_orders', 'reflexion_checkpoint_events')"
            )
            figures["Bytes in the store for a task"] = int(size.fetchone()[0]) // tasks
        print(*(f"{name}: {value:,}" for name, value in figures.items()), sep="\n")


def cpu_of(command):
    fields = Path(f"/proc/{command.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def throughput(latency=2):
    print("| Workers | Tasks | Tasks a minute | Against one | Of what the model allows | Worker's CPU for a task, ms |")
    print("|---" * 6 + "|")
    alone = None
    for count in (1, 2, 4):
        with site(tasks := 160 * count, latency) as here:
            workers = [here.worker().ready() for _ in range(count)]
            client = here.client(count)
            eventually(lambda: here.times)
            before = sum(map(cpu_of, workers))
            assert len(here.results(client)) == tasks
            cpu, seconds = sum(map(cpu_of, workers)) - before, here.times[-1] + latency - here.times[0]
            alone = alone or tasks / seconds
            used = len(here.times) * latency / (count * PER_WORKER) / seconds
            cells = (count, tasks, 60 * tasks / seconds, tasks / seconds / alone, used, 1000 * cpu / tasks)
            print("| {} | {} | {:.0f} | {:.2f} | {:.0%} | {:.0f} |".format(*cells), flush=True)


{"faults": faults, "throughput": throughput}[sys.argv[1]](*map(int, sys.argv[2:]))
