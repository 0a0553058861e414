import pytest

from reflexion.memory import Lessons, index, keywords
from reflexion.store import Store, tables
from reflexion.testing.conformance import word_counts

QUERY = "label the parcel p7"


@pytest.fixture(params=["", "a key"])
def store(request, monkeypatch):
    monkeypatch.setenv("REFLEXION_KEY", request.param)
    monkeypatch.setattr(index, "_WORTH_SAVING", 20)
    store = Store("s.db")
    lessons = Lessons(store, embedder=word_counts)
    lessons.import_(({"text": f"Label the parcel p{n}.", "tags": [f"t{n % 2}"]} for n in range(30)), user="ada")
    lessons.search(QUERY, "ada")
    return store


def found(store, **options):
    return [lesson.text for lesson in Lessons(store, embedder=word_counts).search(QUERY, "ada", **options)]


def saved(store):
    with store.reading() as connection:
        return [row.data for row in connection.execute(tables.indexes.select())]


def test_a_new_process_indexes_only_what_has_changed_and_finds_the_same(store, monkeypatch):
    lessons = Lessons(store, embedder=word_counts)
    lessons.edit(lessons.search(QUERY, "ada")[0].id, "Always label the parcel p7.")
    added, add = [], keywords.Keywords.add
    monkeypatch.setattr(keywords.Keywords, "add", lambda self, text: added.append(text) or add(self, text))

    assert found(store, k=1) == added == ["Always label the parcel p7."]
    assert "Always label the parcel p7." not in found(store, tags=["t0"])
    with_the_snapshot = set(found(store, k=30))
    with store.writing() as connection:
        connection.execute(tables.indexes.delete())
    assert set(found(store, k=30)) == with_the_snapshot


def test_a_damaged_snapshot_is_built_anew(store):
    with store.writing() as connection:
        connection.execute(tables.indexes.update().values(data=b"damaged"))
    assert found(store, k=1) == ["Label the parcel p7."]
    assert saved(store) != [b"damaged"]


def test_it_is_encrypted_with_the_store_and_goes_with_its_user(store):
    assert [b"parcel" in data for data in saved(store)] == [not store.cipher]
    Lessons(store, embedder=word_counts).forget("ada")
    assert (saved(store), found(store)) == ([], [])
