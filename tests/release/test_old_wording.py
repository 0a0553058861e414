"""What the first release knew only by a sentence's wording is a field after the migration."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from reflexion.core.result import result_of
from reflexion.fleet.rows import load_item
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.store import Store
from reflexion.store.tables import work_items

SAMPLES = Path(__file__).with_name("formats") / "6"
REASONS = [("stale: not used for 180 days", "active"), ("by hand: wrong", "retired")]


@pytest.fixture
def old_store():
    Path("s.db").write_bytes(gzip.decompress((SAMPLES / "store.db.gz").read_bytes()))
    return "s.db"


def test_a_reflection_has_its_move(old_store):
    journal = Journal(old_store)
    trials = [trial for run in journal.runs() for trial in journal.result(run.run_id).trials]
    assert [trial.reflection.move for trial in trials if trial.reflection] == ["feedback"]


def test_an_answer_that_is_out_waits_for_its_check(old_store):
    journal = Journal(old_store)
    (waiting,) = [run for run in journal.runs() if run.user == "cy"]
    assert journal.result(waiting.run_id).stop_code == "check_pending"


@pytest.mark.parametrize(("reason", "status"), REASONS)
def test_a_stored_lesson_returns_unless_it_was_retired_on_its_merits(old_store, reason, status):
    with closing(sqlite3.connect(old_store)) as database, database:
        change = "UPDATE reflexion_lessons SET data = json_set(data, '$.reason', ?) WHERE status = 'retired'"
        database.execute(change, [reason])
    assert Lessons(old_store, embedder=None).add("Round prices.", user="bo").status == status


@pytest.mark.parametrize(("reason", "status"), REASONS)
def test_so_does_an_exported_one(reason, status):
    records = map(json.loads, (SAMPLES / "lessons.jsonl").read_text().splitlines())
    lessons = Lessons(":memory:", embedder=None)
    lessons.import_(record | {"reason": reason} for record in records if record["status"] == "retired")
    assert lessons.add("Round prices.", user="bo").status == status


def test_a_fleets_unfinished_task_keeps_its_attempts(old_store):
    with closing(sqlite3.connect(old_store)) as database, database:
        runs = [json.loads(data) for (data,) in database.execute("SELECT data FROM reflexion_checkpoints")]
        run = max(runs, key=lambda run: len(run["events"]))
        item = {"task": run["task"], "arms": [""], "attempts": None, "earlier": None, "suspect": False}
        progress = [{"run_id": run["run_id"], "events": run["events"]}]
        row = "INSERT INTO reflexion_orders VALUES ('b', 'k', 1, 0, '', 'running', 0, 'worker', 1, false, 3, ?, ?)"
        database.execute(row, [json.dumps(item), json.dumps(progress)])
    store = Store(old_store)
    with store.reading() as connection:
        row = connection.execute(work_items.select()).one()
    item, (history,) = load_item(store, row)
    assert item.task.prompt == run["task"]["prompt"]
    assert [type(event).__name__.lower() for event in history] == [kind for kind, _ in run["events"]]
    assert result_of(history).output == Journal(store).result(run["run_id"]).output is not None
