import asyncio
import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from faults.rig import SEEDS, audit, signing

from reflexion import StoreError
from reflexion.background import Background, checkpoints, review, wait_for_feedback
from reflexion.core.errors import Unavailable
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.store import Store, tables

PAGE = 4096
GARBAGE = ['{"text": "cut o', "[]", '{"other": 1}']


@pytest.fixture
def file():
    with closing(Store("s.db")) as store:
        signing(store).run_sync("Greet the customer.")
    return Path("s.db")


def overwrite(file, name, chance):
    with closing(sqlite3.connect(file)) as connection:
        [page] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name]).fetchone()
    with file.open("r+b") as opened:
        opened.seek((page - 1) * PAGE)
        opened.write(chance.randbytes(PAGE))


def spoil(store, table, run_id=None, **values):
    with store.writing() as connection:
        connection.execute(table.update().filter_by(**{"run_id": run_id} if run_id else {}), values)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("harm", ["truncated", "header", "reflexion_events", "reflexion_lessons", "not UTF-8"])
def test_a_damaged_file_is_refused_with_the_advice_to_restore_it(file, harm, seed):
    chance, whole = random.Random(seed), file.read_bytes()
    if harm == "truncated":
        file.write_bytes(whole[: chance.randrange(100, len(whole) - PAGE)])
    elif harm == "header":
        file.write_bytes(chance.randbytes(100) + whole[100:])
    elif harm == "not UTF-8":
        file.write_bytes(whole.replace(b"Hello.", b"Hello\xff"))
    else:
        overwrite(file, harm, chance)

    def read_everything():
        Journal(file).result(Journal(file).runs()[0].run_id)
        Lessons(file, embedder=None).list()

    with pytest.raises(StoreError, match="restore it from a backup") as caught:
        read_everything()
    assert not isinstance(caught.value, Unavailable)
    assert "Hello" not in str(caught.value)


def test_the_doctor_finds_damage_that_no_command_has_met(file, cli):
    overwrite(file, "reflexion_audit_by_time", random.Random(0))
    done = cli("doctor", "--store", file)
    assert (done.returncode, "restore it from a backup" in done.stdout) == (3, True)


@pytest.mark.parametrize("key", ["", "a key"])
def test_a_damaged_record_is_named_and_the_others_can_be_read(key, monkeypatch):
    monkeypatch.setenv("REFLEXION_KEY", key)
    loop = signing(store := Store("s.db"))
    hurt, whole = loop.run_sync("Greet the customer."), loop.run_sync("Greet the customer.")
    lesson_id = hurt.learned[0].id
    for garbage in GARBAGE:
        spoil(store, tables.events, hurt.run_id, data=garbage)
        with pytest.raises(StoreError, match=f"the record of run {hurt.run_id} is damaged; restore"):
            loop.sinks[0].result(hurt.run_id)
    assert loop.sinks[0].result(whole.run_id) == whole
    for table, what in ((tables.changes, "the history of lesson"), (tables.lessons, "lesson")):
        for garbage in GARBAGE:
            spoil(store, table, data=garbage)
            with pytest.raises(StoreError, match=f"^{what} {lesson_id} is damaged; restore"):
                loop.memory.history(lesson_id)
    with pytest.raises(StoreError, match=f"^lesson {lesson_id} is damaged; restore"):
        Lessons(store, embedder=None).search("Greet the customer.")
    assert loop.run_sync("Greet the customer.").passed


@pytest.mark.parametrize(
    ("table", "column"), [("checkpoints", "data"), ("checkpoints", "notes"), ("checkpoint_events", "data")]
)
def test_a_damaged_checkpoint_ends_its_run_and_the_queue_goes_on(shared_location, table, column):
    background = Background(signing(store := Store(shared_location)))
    hurt, whole = background.answer_sync("Greet the customer.").run_id, background.submit("Greet the customer.")
    spoil(store, getattr(tables, table), hurt, **{column: GARBAGE[0]})
    with pytest.raises(StoreError, match="is damaged; dismiss the run"):
        background.feedback(hurt, True)
    with background:
        assert background.wait(whole, 60).passed
        result = background.wait(hurt, 60)
    assert (result.stop_reason, result.detail) == ("error", "its checkpoint was damaged; start its task anew")
    audit(store)


def test_a_damaged_checkpoint_expires_even_if_its_run_is_damaged_too():
    loop = replace(signing(store := Store("s.db")), evaluator=wait_for_feedback)
    run_id = asyncio.run(Background(loop, open_days=1e-9).run("Greet the customer.")).run_id
    for table in (tables.checkpoints, tables.events):
        spoil(store, table, data=GARBAGE[0])
    checkpoints.expire(journal := loop.sinks[0])
    assert (journal.runs()[0].status, review.kept(journal, [run_id])) == ("failed", {})
