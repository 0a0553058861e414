import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect

from reflexion import StoreError
from reflexion.journal import Journal
from reflexion.store import Store, migrations, tables


def test_the_migrations_build_todays_tables():
    with Store("s.db").reading() as connection:
        found = inspect(connection)
        for table in tables.metadata.sorted_tables:
            assert [(c["name"], c["nullable"]) for c in found.get_columns(table.name)] == [
                (c.name, c.nullable) for c in table.c
            ]
            assert {index["name"] for index in found.get_indexes(table.name)} == {index.name for index in table.indexes}


def test_a_later_step_runs_once_and_a_failed_one_changes_nothing(monkeypatch):
    Store("s.db").close()
    steps, add = dict(migrations.STEPS), "ALTER TABLE reflexion_runs ADD COLUMN extra TEXT"
    monkeypatch.setattr(migrations, "STEPS", steps | {"bad": lambda c: [c.exec_driver_sql(add) for _ in "12"]})
    with pytest.raises(StoreError, match="duplicate column"):
        Store("s.db")
    monkeypatch.setattr(migrations, "STEPS", steps | {"good": lambda c: c.exec_driver_sql(add)})
    Store("s.db")
    with Store("s.db").reading() as connection:
        assert migrations.version(connection, "") == len(steps) + 1


def test_a_store_from_a_newer_release_is_refused_untouched():
    Store("s.db").close()
    with closing(sqlite3.connect("s.db")) as connection, connection:
        connection.execute("INSERT INTO reflexion_migrations VALUES (999, 'future')")
    before = Path("s.db").read_bytes()
    with pytest.raises(StoreError, match="upgrade reflexion"):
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


def test_four_processes_share_a_new_file():
    code = """
from reflexion import Reflexion
from reflexion.journal import Journal
loop = Reflexion(str, lambda task, attempt: True, str, sinks=[Journal("s.db")])
assert not any(loop.run_sync("t").warnings for _ in range(25))
"""
    writers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(Journal("s.db").runs(limit=None)) == 100
