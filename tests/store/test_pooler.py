from concurrent.futures import ThreadPoolExecutor

import pgbouncer
import psycopg
import pytest

from reflexion import InputError, Reflexion, Task, Verdict, reflectors
from reflexion.background import Background
from reflexion.journal import Journal
from reflexion.memory import Lessons
from reflexion.store import Store
from reflexion.store.database import SchemaStore
from reflexion.testing.conformance import word_counts

RULE = "prices must name their currency"
SESSION = """
    SELECT current_setting('search_path'), current_setting('idle_in_transaction_session_timeout'),
        (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory')"""


@pytest.fixture(scope="module")
def new_pooled_database(postgres_server):
    with pgbouncer.in_front_of(postgres_server) as new_database:
        yield new_database


@pytest.fixture
def address(new_pooled_database):
    return new_pooled_database()


def loop_on(store):
    return Reflexion(
        lambda brief: "5 EUR" if RULE in str(brief) else "5",
        lambda task, attempt: Verdict("EUR" in attempt.text, feedback=RULE),
        reflectors.Feedback(),
        memory=Lessons(store, embedder=word_counts, withhold=False),
        sinks=[Journal(store)],
    )


def test_clients_that_outnumber_the_sessions_migrate_once_and_lose_no_record(address):
    def work(user):
        loop = loop_on(Store(address))
        return [loop.run_sync(Task("Quote the price of a lamp", user=user)) for _ in range(3)]

    with ThreadPoolExecutor(4) as threads:
        by_user = list(threads.map(work, "abcd"))
    journal = Journal(address)
    for results in by_user:
        assert [(len(result.trials), result.warnings) for result in results] == [(2, ()), (1, ()), (1, ())]
        assert [journal.result(result.run_id) for result in results] == results
    assert len(Lessons(address, embedder=word_counts).search("the price of a lamp", "a")) == 1


def test_the_queue_finishes_its_runs(address):
    with Background(loop_on(Store(address))) as background:
        run_ids = [background.submit(f"Quote the price of lamp {number}") for number in range(6)]
        results = [background.wait(run_id, 30) for run_id in run_ids]
    assert [(result.passed, result.warnings) for result in results] == [(True, ())] * 6


def test_stores_in_schemas_stay_apart_and_leave_nothing_in_a_session(address):
    stores = {"main": Store(address), "one": SchemaStore(address, "one"), "two": SchemaStore(address, "two")}
    memories = {name: Lessons(store, embedder=word_counts) for name, store in stores.items()}
    for name, lessons in memories.items():
        lessons.add(f"Round prices in {name}", user="ada")
    memories["two"].forget("ada")
    found = [[lesson.text for lesson in lessons.search("Round prices", "ada")] for lessons in memories.values()]
    assert found == [["Round prices in main"], ["Round prices in one"], []]
    with psycopg.connect(address) as first, psycopg.connect(address) as second:
        for session in (first, second):
            assert session.execute(SESSION).fetchone() == ('"$user", public', "0", 0, 0)


def test_every_transaction_ends_if_its_client_freezes_and_is_undone_by_an_error(address):
    store = Store(address)
    with pytest.raises(KeyError), store.writing() as connection:  # noqa: PT012
        connection.exec_driver_sql("CREATE TABLE undone ()")
        raise KeyError
    with store.reading() as connection:
        assert connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar() == "2min"
        assert connection.exec_driver_sql("SELECT to_regclass('undone')").scalar() is None


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("prepare_threshold=none", '"prepare_threshold", which PostgreSQL does not know; remove it'),
        ("pgbouncer=true", '"pgbouncer", which'),
        ("ssl_mode=require", 'did you mean "sslmode"'),
        ("sslmode=allow&sslmode=prefer", "more than once"),
        ("port=many", "cannot be read"),
    ],
)
def test_a_bad_parameter_of_the_address_is_explained(tmp_path, query, message):
    with pytest.raises(InputError, match=message):
        Store(f"postgresql://test@/db?host={tmp_path}&{query}")
