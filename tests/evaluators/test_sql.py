import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from support import verdict_on

from reflexion import InputError, StoreError
from reflexion.evaluators import SQL

DATA = """CREATE TABLE pets (name TEXT, age INTEGER, weight REAL);
INSERT INTO pets VALUES ('Rex', 3, 0.1), ('Tom', 5, 0.2), ('SECRETNAME', 5, NULL)"""


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    if request.param == "sqlite":
        with closing(sqlite3.connect("my pets?.db")) as connection:
            connection.executescript(DATA)
        return Path("my pets?.db")
    with psycopg.connect(address := request.getfixturevalue("new_database")()) as connection:
        connection.execute(DATA)
    return address


def test_the_feedback_gives_the_error_or_the_shape(database):
    check = SQL(database)
    assert verdict_on(check, "SELECT name FROM pets WHERE name LIKE 'R%'").passed
    assert "nam" in verdict_on(check, "SELECT nam FROM pets").feedback
    assert "0 rows of 2 columns (name, age)" in verdict_on(check, "SELECT name, age FROM pets WHERE age > 9").feedback
    assert "pets (name text, age integer, weight real);" in check.schema().lower()


def test_the_query_is_found_in_a_reply(database):
    for reply in (
        "Here it is:\n```sql\nSELECT count(*) FROM pets;\n```\nIt counts.",
        "The query is: SELECT count(*) FROM pets; This counts them.",
        "With this you count:\nWITH p AS (SELECT * FROM pets)\nSELECT count(*) FROM p",
        "SELECT count(*) FROM pets\nThis counts them.",
        "The query is `SELECT count(*) FROM pets`.",
        "Select the rows with this query:\nSELECT count(*) FROM pets WHERE name <> 'x; Yes'",
        "Before:\n```sql\nSELECT 1\n```\nThe corrected query:\n```sql\nSELECT count(*) FROM pets\n```",
        "-- count\nselect count(*) from pets;",
    ):
        assert verdict_on(SQL(database, [[3]]), reply).passed, reply


def test_results_are_compared_and_the_gold_is_not_revealed(database):
    cases = [
        ("SELECT name, age FROM pets", "SELECT age, name FROM pets ORDER BY 2", ""),
        ("SELECT name FROM pets ORDER BY name", "SELECT name FROM pets ORDER BY 1 DESC", "wrong order"),
        ("SELECT age FROM (SELECT * FROM pets ORDER BY age) p", "SELECT age FROM pets ORDER BY 1 DESC", ""),
        ("SELECT age FROM pets", "SELECT DISTINCT age FROM pets", "not the right result"),
        ("SELECT name FROM pets", "SELECT name, age FROM pets", "too many columns"),
        ("SELECT name FROM pets WHERE weight IS NULL", "SELECT name FROM pets WHERE age = 3", "not the right result"),
        ("SELECT 1, 2 UNION SELECT 2, 1", "SELECT 1, 1 UNION SELECT 2, 2", "not the right result"),
        ([(0.3, 5)], "SELECT 0.1 + 0.2, 5.0", ""),
        (3, "SELECT count(*) FROM pets", ""),
        ([{"n": 3}], "SELECT count(*) FROM pets", ""),
        ({(3,), (5,)}, "SELECT DISTINCT age FROM pets", ""),
        (12345678901.25, "SELECT 12345678949.75", "not the right result"),
        ([], "SELECT name FROM pets WHERE age > 9", ""),
    ]
    for gold, query, fault in cases:
        verdict = verdict_on(SQL(database), query, target=gold)
        assert (verdict.passed, fault in verdict.feedback) == (not fault, True), query
        assert "SECRETNAME" not in repr(verdict)


def test_nothing_can_be_written(database):
    for query in (
        "DELETE FROM pets",
        "DROP TABLE pets",
        "SELECT 1; COMMIT; DELETE FROM pets",
        "WITH gone AS (DELETE FROM pets RETURNING 1) SELECT * FROM gone",
        "SELECT * INTO copy FROM pets",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA user_version = 1",
        "",
    ):
        assert verdict_on(SQL(database), query).feedback.startswith("The query failed"), query
    assert verdict_on(SQL(database, 3), "SELECT count(*) FROM pets").passed
    assert not Path("other.db").exists()


def test_time_and_rows_are_limited(database):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT %s FROM n"
    assert "time limit of 0.2 s" in verdict_on(SQL(database, timeout=0.2), endless % "count(*)").feedback
    assert "more than 10 rows" in verdict_on(SQL(database, max_rows=10), endless % "i").feedback


def test_a_broken_gold_query_is_an_error_and_no_score(database):
    with pytest.raises(InputError, match="the gold query fails"):
        verdict_on(SQL(database, "SELECT nope FROM pets"), "SELECT 1")


def test_a_database_that_is_not_there_is_an_error(tmp_path):
    Path("notes.db").write_text("not a database, but long enough to have a header")
    for path, message in (("missing.db", "does not exist"), ("notes.db", "cannot be read as SQLite")):
        with pytest.raises(InputError, match=message):
            verdict_on(SQL(path), "SELECT 1")
    with pytest.raises(StoreError) as caught:
        verdict_on(SQL(f"postgresql://me:hunter2@/db?host={tmp_path}"), "SELECT 1")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("gold", "query", "passed"),
    [
        ("ORDER BY age", "ORDER BY age, name", True),
        ("ORDER BY age -- youngest first", "ORDER BY age, name DESC", True),
        ("ORDER BY age", "ORDER BY age DESC", False),
        ("ORDER BY age, name", "ORDER BY age, name DESC", False),
        ("ORDER BY age DESC LIMIT 1", "ORDER BY age DESC, name LIMIT 1", True),
        ("ORDER BY age DESC LIMIT 1", "ORDER BY age DESC, name DESC LIMIT 1", True),
        ("ORDER BY age DESC LIMIT 1", "ORDER BY age LIMIT 1", False),
    ],
)
def test_ties_may_come_in_any_order(database, gold, query, passed):
    check = SQL(database, f"SELECT name FROM pets {gold}")
    assert verdict_on(check, f"SELECT name FROM pets {query}").passed == passed
