"""Writes a sample of each stored format into a new folder of `formats`. Usage: python tests/release/samples.py"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from reflexion import Example, Reflexion, Step, Task, Usage, Verdict, charge, evaluators, record, reflectors
from reflexion.background import Background, wait_for_feedback
from reflexion.core.text import plain
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.memory.playbook import writing
from reflexion.memory.playbook.contents import Section
from reflexion.monitoring.stats import stats
from reflexion.reflectors.auto.stored import StoredHistory
from reflexion.server import tokens
from reflexion.store import Store, migrations

FORMATS = Path(__file__).with_name("formats")
KEY = "the key of the sample"
BATCH = ("batch", "tasks.csv", "--job", "job.toml", "--out", "results.jsonl", "--store", ":memory:")


def embedder(texts):
    return [[text.count(letter) + 0.1 for letter in "aeiou"] for text in texts]


def agent(brief):
    record(Step("action", "look up the price", "prices"))
    charge(Usage(30, 5, cost=0.001))
    return "It is 12 EUR" if "currency" in str(brief) else "It is 12"


def check(task, attempt):
    return Verdict("EUR" in attempt.output, feedback="Prices must name their currency.")


def loop_on(store, evaluator=check):
    memory = Lessons(store, embedder=embedder, stale_days=None)
    return Reflexion(agent, evaluator, reflectors.Auto(store=store), memory=memory, sinks=[Journal(store)])


def fill(store):
    """Returns what a later release must read in it."""
    loop = loop_on(store)
    for thing in ("lamp for ada@example.com", "chair"):
        loop.run_sync(Task(f"Quote the price of a desk {thing}.", user="ada", tags=["shop"]))
    for colour in ("sky", "sea"):
        naming = Reflexion(lambda brief: "blue", evaluators.Exact("blue"), reflectors.Retry(), memory=loop.memory)
        naming.run_sync(Task(f"Name the colour of the {colour}.", user="dee"))
    shared = loop.memory.add("Sign with “Grüße”.", task="Write a letter.", user="*", by="bo")
    loop.memory.vote(loop.memory.edit(shared.id, "Sign with “Viele Grüße”.", by="bo").id, "up", by="ada")
    loop.memory.retire(loop.memory.add("Round prices.", user="bo", by="bo").id, "wrong", by="bo")
    graded = Background(loop_on(store, wait_for_feedback), name="graded", open_days=36_500)
    live = {
        "queued": Background(loop, open_days=36_500).submit(Task("Quote the price of a shelf.", user="bo")),
        "ungraded": graded.answer_sync(Task("Quote the price of a bed.", user="cy")).run_id,
        "secret": tokens.create(store, "ada", "laptop").removeprefix("rfx_"),
    }
    return {"contents": contents(store), **live}


def contents(store):
    journal = Journal(store)
    runs = journal.runs(limit=None)
    return plain(
        {
            "runs": runs,
            "events": [journal.events(run.run_id) for run in runs],
            "results": [journal.result(run.run_id).to_dict() for run in runs],
            "lessons": list(Lessons(store, embedder=embedder).export(everyone=True)),
            "examples": list(Lessons(store, embedder=embedder).examples.export(everyone=True)),
            "moves": StoredHistory(store).tallies(),
            "tokens": tokens.listing(store),
            "totals": vars(stats(store, None, 36_500).total) | {"since": None},
        }
    )


def write_stores(folder):
    sys.path.append(str(Path(__file__).parents[1]))
    import postgres

    def keep(name, data, expected):
        (folder / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))
        (folder / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))

    for name, key in (("encrypted.db", KEY), ("store.db", "")):
        os.environ["REFLEXION_KEY"] = key
        expected = fill(store := Store(name))
        lessons = Lessons(store, embedder=embedder).export(everyone=True)
        (folder / "lessons.jsonl").write_text("".join(json.dumps(lesson) + "\n" for lesson in lessons))
        store.close()
        keep(name, Path(name).read_bytes(), expected)
    with postgres.Server(postgres.programs()) as server:
        expected = fill(Store(address := server.new_database()))
        keep("store.sql", subprocess.check_output([server.programs / "pg_dump", "--no-owner", address]), expected)


def write_results(folder):
    """The job and its files are those of the version before."""
    from support import LoopbackServer

    with LoopbackServer() as model, chdir(folder):
        model.script = [
            '{"country": "France"}',
            "Write the ISO code, in two capitals.",
            '{"country": "FR"}',
            '{"country": "Japan"}',
        ]
        subprocess.run([sys.executable, "-m", "reflexion", *BATCH, "--base-url", model.url], check=False)


if __name__ == "__main__":
    earlier = max(FORMATS.iterdir(), key=lambda path: int(path.name))
    (new := FORMATS.absolute() / str(migrations.latest())).mkdir(exist_ok=not (earlier / "results.jsonl").exists())
    for name in ("job.toml", "schema.json", "tasks.csv"):
        (new / name).write_bytes((earlier / name).read_bytes())
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_stores(new)
    write_results(new)
    example = Example("Where is Kyoto?", '{"country": "JP"}')
    writing.write(new / "playbook", [Section("Countries", rules=["Write the ISO code."], examples=[example])])
