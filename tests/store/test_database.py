import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import event, inspect

from reflexion import StoreError
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.store import Store, migrations, tables
from reflexion.testing.conformance import word_counts


@pytest.mark.filterwarnings("ignore:Did not recognize type")
def test_the_migrations_build_todays_tables(shared_location):
    with Store(shared_location).reading() as connection:
        found = inspect(connection)
        for table in tables.metadata.sorted_tables:
            assert [(c["name"], c["nullable"]) for c in found.get_columns(table.name)] == [
                (c.name, c.nullable) for c in table.c
            ]
            assert {index["name"] for index in found.get_indexes(table.name)} == {index.name for index in table.indexes}


def test_a_later_step_runs_once_and_a_failed_one_changes_nothing(monkeypatch):
    Store("s.db").close()
    steps, add = dict(migrations.STEPS), "ALTER TABLE reflexion_runs ADD COLUMN extra TEXT"
    monkeypatch.setattr(migrations, "STEPS", steps | {99: lambda c, cipher: [c.exec_driver_sql(add) for _ in "12"]})
    with pytest.raises(StoreError, match="duplicate column"):
        Store("s.db")
    monkeypatch.setattr(migrations, "STEPS", steps | {99: lambda c, cipher: c.exec_driver_sql(add)})
    Store("s.db")
    with Store("s.db").reading() as connection:
        assert migrations.version(connection, "") == 99


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ("INSERT INTO reflexion_migrations VALUES (999, 'future')", "upgrade reflexion"),
        ("UPDATE reflexion_migrations SET version = 7 WHERE version = 9", "format 7, which no release wrote"),
    ],
)
def test_a_store_of_a_newer_or_unreleased_format_is_refused_untouched(change, refusal):
    Store("s.db").close()
    with closing(sqlite3.connect("s.db")) as connection, connection:
        connection.execute(change)
    before = Path("s.db").read_bytes()
    with pytest.raises(StoreError, match=refusal):
        Store("s.db")
    assert Path("s.db").read_bytes() == before


def test_a_file_that_is_no_store_is_refused_untouched():
    Path("notes.txt").write_text("my notes " * 99)
    with pytest.raises(StoreError, match="not a database"):
        Store("notes.txt")
    assert Path("notes.txt").read_text() == "my notes " * 99


def test_files_are_private_to_their_owner():
    store = Store("new/s.db")
    assert {path.stat().st_mode & 0o077 for path in (Path("new"), *Path("new").iterdir())} == {0}
    store.close()


def test_four_processes_share_a_new_store(shared_location):
    code = """
import sys
from reflexion import Reflexion
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.testing.conformance import word_counts
lessons = Lessons(sys.argv[1], embedder=word_counts)
loop = Reflexion(str, lambda task, attempt: True, str, memory=lessons, sinks=[Journal(sys.argv[1])])
for n in range(50):
    lessons.add(f"rule {sys.argv[2]} {n}")
    assert not loop.run_sync("rule").warnings
"""
    writers = [subprocess.Popen([sys.executable, "-c", code, shared_location, name]) for name in "wxyz"]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(Journal(shared_location).runs(limit=None)) == len(Lessons(shared_location, embedder=None).list()) == 200


def test_postgres_has_an_hnsw_index_that_the_search_can_use(new_database):
    store = Store(new_database())
    Lessons(store, embedder=word_counts).import_({"text": f"rule {n}"} for n in range(3000))
    with store.writing() as connection:
        connection.exec_driver_sql("ANALYZE")
    plans = []

    @event.listens_for(store._backend.engine, "before_cursor_execute")
    def explain(connection, cursor, statement, parameters, *_):
        if "<#>" in statement:
            plans.append(str(cursor.execute(f"EXPLAIN {statement}", parameters).fetchall()))

    assert Lessons(store, embedder=word_counts).search("rule 7")[0].text == "rule 7"
    assert "reflexion_vectors_nearest" in plans[0]


def test_a_newer_postgres_store_is_refused(new_database):
    address = new_database()
    with Store(address).writing() as connection:
        connection.execute(tables.migrations.insert().values(version=999, name="future"))
    with pytest.raises(StoreError, match="upgrade reflexion"):
        Store(address)


def test_an_unreachable_server_is_named_without_its_password(tmp_path):
    with pytest.raises(StoreError, match="cannot be used") as caught:
        Store(f"postgresql://me:hunter2@/db?host={tmp_path}")
    assert "hunter2" not in str(caught.value)


def test_an_old_sqlite_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(StoreError, match=r"3\.35 or newer"):
        Store("store.db")
