"""Someone who can write to an encrypted store, and lacks its key."""

import gzip
import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import ROOT

from reflexion import Reflexion, StoreError, Task
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.server import tokens
from reflexion.store import Store


def change(*statements):
    with closing(sqlite3.connect("s.db")) as connection, connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture(params=["new", "migrated"])
def store(request, monkeypatch):
    monkeypatch.setenv("REFLEXION_KEY", "the key of the sample")
    if request.param == "migrated":
        Path("s.db").write_bytes(gzip.decompress((ROOT / "tests/release/formats/6/encrypted.db.gz").read_bytes()))
    return Store("s.db")


@pytest.mark.parametrize(
    "forgery",
    ["scope = '*'", "expires_at = NULL", f"digest = '{hashlib.sha256(b'mine').hexdigest()}', label = 'forged'"],
)
def test_a_token_cannot_be_made_or_raised(store, forgery):
    secret = tokens.create(store, "eve", days=1)
    assert tokens.identify(store, secret, "token").user == "eve"
    change(f"UPDATE reflexion_tokens SET {forgery} WHERE scope = 'eve'")
    assert [tokens.identify(store, one, "token") for one in (secret, "mine")] == [None, None]
    assert [tokens.sign_in(store, one, "token") for one in (secret, "mine")] == [None, None]


def test_a_revoked_token_cannot_be_revived(store):
    tokens.revoke(store, secret := tokens.create(store, "eve"))
    change("UPDATE reflexion_tokens SET revoked_at = NULL")
    assert tokens.identify(store, secret, "token") is None


def test_a_row_cannot_be_moved_to_another_user(store):
    lessons = Lessons(store, embedder=None)
    lessons.add("Ada's own rule.", user="ada")
    Reflexion(str, lambda task, attempt: True, str, sinks=[Journal(store)]).run_sync(Task("Private.", user="ada"))
    change(
        "UPDATE reflexion_lessons SET scope = 'eve' WHERE scope = 'ada'",
        "UPDATE reflexion_runs SET user = 'eve' WHERE user = 'ada'",
    )
    for read in (
        lambda: lessons.list("eve"),
        lambda: lessons.search("rule", "eve"),
        lambda: Journal(store).runs(user="eve"),
    ):
        with pytest.raises(StoreError, match="damaged"):
            read()


def test_the_migration_cannot_be_made_to_sign_rows_again(store):
    store.close()
    added = {"lessons": "project", "outcomes": "chance", "moves": "project", "runs": "job", "tokens": "signature"}
    change(
        *(f"ALTER TABLE reflexion_{table} DROP COLUMN {column}" for table, column in added.items()),
        "ALTER TABLE reflexion_moves DROP COLUMN copied",
        "ALTER TABLE reflexion_runs DROP COLUMN kind",
        "ALTER TABLE reflexion_runs DROP COLUMN long_task",
        *(
            f"DROP TABLE reflexion_{table}"
            for table in ("complaints", "examples", "showings", "checkpoint_events", "indexes", "proposals", "kinds")
        ),
        "DROP INDEX reflexion_orders_by_number",
        "ALTER TABLE reflexion_orders RENAME COLUMN number TO lane",
        "DELETE FROM reflexion_migrations WHERE version > 6",
    )
    with pytest.raises(StoreError, match="wrong key"):
        Store("s.db")
