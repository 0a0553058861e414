"""Spider: SQL from a question and a schema."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import ClassVar

from reflexion.bench.data import Source, rows
from reflexion.bench.suites.base import GOLD, Row, Suite
from reflexion.core.contracts import Actor, Evaluator, judge
from reflexion.core.errors import InputError
from reflexion.core.values import Attempt, Task, Verdict
from reflexion.evaluators import SQL
from reflexion.jobs import parts

TASKS = Source(
    ("dev.jsonl", "dev.json"),
    "https://drive.usercontent.google.com/download?id=1403EGqzIDoHMdQF4c9Bkyl7dZLZ5Wt6J&export=download&confirm=t",
    "spider_data.zip",
)
_COLUMNS = """
    SELECT t.name, c.name, k."table", k."to"
    FROM sqlite_master t JOIN pragma_table_info(t.name) c
    LEFT JOIN pragma_foreign_key_list(t.name) k ON k."from" = c.name
    WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite_%' GROUP BY t.name, c.cid ORDER BY t.name, c.cid"""


class Spider(Suite):
    name = "spider"
    credit = "Spider, development set (Yu et al. 2018, CC BY-SA 4.0)."
    grading = "the same result as the gold query, on the one database. This is not the official test-suite score."
    published = "Shinn et al. 2023 did not use this set."
    signals: ClassVar[Mapping[str, str]] = {
        "runs": "the query runs and returns a row; the database's error is the feedback.",
        "gold": GOLD,
    }

    def read(self) -> Mapping[str, Row]:
        path = self.data.find(TASKS)
        found = rows(path, "the data file", "question", "db_id", "query")
        return {
            str(row.get("id", number)): {**row, "database": _database(path.parent / "database", row["db_id"])}
            for number, row in enumerate(found)
        }

    def prompt(self, row: Row, actor: str) -> str:
        return (
            f"A SQLite database has these tables:\n{_schema(row['database'])}\n\n"
            f"Write one query that answers this, in a code block, with no explanation: {row['question']}"
        )

    def actor(self, name: str) -> Actor:
        return parts.actor(self.job)

    def signal(self, name: str) -> Evaluator:
        if name == "runs":
            return self._runs
        return self.grade

    async def prepare(self, task: Task) -> None:
        SQL(self.row(task)["database"], self.row(task)["query"]).prepare(task)

    async def grade(self, task: Task, attempt: Attempt) -> bool:
        return (await judge(SQL(self.row(task)["database"], self.row(task)["query"]), task, attempt)).passed

    def _runs(self, task: Task, attempt: Attempt) -> Verdict:
        return SQL(self.row(task)["database"])(task, attempt)


def _database(folder: Path, name: str) -> Path:
    for path in (folder / name / f"{name}.sqlite", folder / f"{name}.sqlite"):
        if path.is_file():
            return path
    raise InputError(f"{folder} has no {name}.sqlite; give --data the whole of the set's folder")


@cache
def _schema(database: Path) -> str:
    """Describe a database by its names and foreign keys alone, which takes a third of the full statements' tokens."""
    SQL(database).prepare(Task("?"))
    tables: dict[str, list[str]] = {}
    keys = []
    with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        for table, column, other, key in connection.execute(_COLUMNS):
            tables.setdefault(table, []).append(column)
            if other:
                referred = f"{other}.{key}" if key else other
                keys.append(f"{table}.{column} = {referred}")
    lines = [f"{table}({', '.join(columns)})" for table, columns in tables.items()]
    if keys:
        lines.append(f"Foreign keys: {', '.join(keys)}")
    return "\n".join(lines)
