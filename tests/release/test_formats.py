"""What users stored with a release opens, whole. A folder of samples is named for its store's version."""

import gzip
import json
import runpy
import shutil
import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from reflexion import Example, Lesson, Result, Task, jobs
from reflexion.background import Background, wait_for_feedback
from reflexion.memory import Lessons, Playbook
from reflexion.server import tokens
from reflexion.store import Store, migrations

samples = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("samples.py"))))
pytestmark = pytest.mark.parametrize("folder", sorted(samples.FORMATS.iterdir()), ids=lambda folder: folder.name)


def known(now, then):
    """`now`, without the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [*map(known, now, then)]
    return now


@pytest.mark.parametrize("name", ["store.db", "encrypted.db", "store.sql"])
def test_a_store_holds_all_that_it_held_and_its_work_goes_on(folder, name, request, monkeypatch):
    Path(location := name).write_bytes(gzip.decompress((folder / f"{name}.gz").read_bytes()))
    then = json.loads(gzip.decompress((folder / f"{name}.json.gz").read_bytes()))
    monkeypatch.setenv("REFLEXION_KEY", samples.KEY if name == "encrypted.db" else "")
    if name == "store.sql":
        server = request.getfixturevalue("postgres_server")
        subprocess.run([server.programs / "psql", "-qf", name, location := server.new_database()], check=True)

    store = Store(location)
    assert known(samples.contents(store), then["contents"]) == then["contents"]
    assert [len(then["contents"][part]) for part in ("runs", "lessons", "moves", "tokens")] == [4, 3, 1, 1]
    assert len(then["contents"].get("examples", ())) == (2 if int(folder.name) > 6 else 0)
    assert tokens.identify(store, f"rfx_{then['secret']}", "token").user == "ada"

    loop = samples.loop_on(store)
    result = loop.run_sync(Task("Quote the price of a desk drawer.", user="ada"))
    assert (len(result.trials), result.passed, result.warnings) == (1, True, ())
    assert loop.memory.add("prices must name their currency", user="ada").count == 2
    with Background(loop) as queue, Background(samples.loop_on(store, wait_for_feedback), name="graded") as graded:
        assert graded.feedback(then["ungraded"], passed=True)
        assert (queue.wait(then["queued"], 60).output, graded.wait(then["ungraded"], 60).passed) == (
            "It is 12 EUR",
            True,
        )


def test_a_job_means_what_it_meant(folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    settings = tomllib.loads(Path("job.toml").read_text())
    assert known(jobs.load("job.toml").model_dump(mode="json", by_alias=True), settings) == settings


def test_a_batch_resumes_from_its_results(folder, cli, server):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    with Path("tasks.csv").open("a") as file:
        file.write("new,Where is Kyiv?,ada\n")
    server.script = ['{"country": "UA"}']
    summary = json.loads(cli(*samples.BATCH, "--base-url", server.url, "--json").stdout)
    assert [summary[name] for name in ("resumed", "passed", "failed")] == [2, 2, 1]
    assert len(server.requests) == 1
    assert Path("results.jsonl").read_text().startswith((folder / "results.jsonl").read_text())


def test_exported_lessons_import_with_their_past(folder):
    then = [json.loads(line) for line in (folder / "lessons.jsonl").read_text().splitlines()]
    lessons = Lessons(":memory:", embedder=None, stale_days=None)
    assert lessons.import_(folder / "lessons.jsonl") == 3
    assert known(list(lessons.export(everyone=True)), then) == then


def test_a_playbook_gives_what_it_gave(folder):
    if (folder / "playbook").exists():
        recalled = Playbook(folder / "playbook").recall(Result("", Task("Where is Lyon?")))
        assert recalled == [Lesson("Write the ISO code."), Example("Where is Kyoto?", '{"country": "JP"}')]


def test_todays_store_has_its_samples(folder):
    assert (folder.parent / str(migrations.latest())).is_dir(), "run tests/release/samples.py"
