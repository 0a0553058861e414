from pathlib import Path

import pytest
from support import numbered, outputs

from reflexion import InputError, Reflexion, StoreError, Task, Verdict, reflectors
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.store import Store
from reflexion.testing.conformance import word_counts


def on_disk():
    return b"".join(path.read_bytes() for path in Path().glob("s.db*"))


def teach(store, user, word):
    lessons = Lessons(store, embedder=word_counts)
    loop = Reflexion(
        outputs(f'{{"to": "{word}"}}', '{"to": "x"}'),
        lambda task, attempt: Verdict(
            word not in attempt.output, feedback=f"never mention {word} to customers\nname no customer"
        ),
        reflectors.Feedback(),
        memory=lessons,
        sinks=[Journal(store)],
    )
    learned = loop.run_sync(Task(f"Write to {word}", user=user, tags=[word])).learned
    assert [lesson.text for lesson in learned] == ["name no customer."]
    return lessons


@pytest.mark.parametrize(
    "secret", ["ada@example.com", "+1 415 555 2671", "4111 1111 1111 1111", "sk-" + "a1B2" * 8, "AKIA" + "B2" * 8]
)
def test_secrets_are_redacted_from_lessons_and_journal(secret):
    lessons = teach(Store("s.db"), None, secret)
    lesson = lessons.add(f"Ask {secret} about f(4155552671)", task=secret, metadata={"who": secret})
    assert lesson.text.endswith("] about f(4155552671)")
    lessons.retire(lessons.edit(lesson.id, f"Call {secret}").id, secret)
    assert secret.lower().encode() not in on_disk().lower()


def test_forget_leaves_no_bytes_even_while_another_connection_is_open():
    bystander = Store("s.db")
    teach(bystander, "bobby", "keepsake")
    shared = Lessons(bystander, embedder=word_counts).add("Write politely to everyone", task="Write to", user="*")
    lessons = teach(Store("s.db"), "adalovelace", "zanzibar")
    lessons.import_(({"text": f"zanzibar {n} " * 40} for n in range(147)), "adalovelace")
    lessons.vote(shared.id, "up", by="adalovelace")
    assert b"zanzibar" in on_disk()
    assert lessons.forget("adalovelace") == (148, 1)
    assert [word in on_disk() for word in (b"zanzibar", b"adalovelace", b"keepsake")] == [False, False, True]


def test_forget_rewrites_postgres_tables_and_indexes(new_database):
    store = Store(new_database())

    def files():
        with store.writing() as connection:
            connection.exec_driver_sql("CHECKPOINT")
            query = "SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class WHERE relname ~ '^reflexion'"
            return b"".join(connection.exec_driver_sql(query).scalars())

    lessons = teach(store, "adalovelace", "zanzibar")
    assert b"adalovelace" in files()
    lessons.forget("adalovelace")
    assert [word in files() for word in (b"zanzibar", b"adalovelace")] == [False, False]


def test_a_run_that_is_forgotten_midway_writes_no_more():
    store = Store("s.db")

    def actor(brief):
        Lessons(store, embedder=None).forget("ada")
        return "zanzibar"

    assert Reflexion(actor, lambda t, a: True, numbered, sinks=[Journal(store)]).run_sync(Task("t", user="ada")).passed
    assert b"zanzibar" not in on_disk()


def test_a_run_cannot_write_shared_lessons():
    with pytest.raises(InputError, match="on purpose"):
        Task("t", user=" * ")


def test_an_encrypted_store_shows_no_text_and_needs_its_key(shared_location, monkeypatch):
    monkeypatch.setenv("REFLEXION_KEY", "right")
    store = Store(shared_location)
    teach(store, "ada", "zanzibar")
    with store.reading() as connection:
        tables = ("runs", "events", "lessons", "changes", "outcomes", "settings")
        rows = [connection.exec_driver_sql(f"SELECT * FROM reflexion_{name}").all() for name in tables]
    assert "zanzibar" not in str([list(map(tuple, table)) for table in rows])
    assert Journal(shared_location).runs()[0].task == "Write to zanzibar"
    assert Lessons(shared_location, embedder=word_counts).search("zanzibar", "ada")
    for key, message in (("wrong", "the wrong key"), ("", "is encrypted; set REFLEXION_KEY")):
        monkeypatch.setenv("REFLEXION_KEY", key)
        with pytest.raises(StoreError, match=message):
            Store(shared_location)


def test_a_key_is_not_silently_ignored_on_a_plain_store(monkeypatch):
    Store("s.db")
    monkeypatch.setenv("REFLEXION_KEY", "key")
    with pytest.raises(StoreError, match="made without a key"):
        Store("s.db")
