"""A query, checked against the right rows. Usage: python examples/sql.py [MODEL]"""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from reflexion import Reflexion, Task, actors, evaluators, reflectors

DATA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE orders (customer_id INTEGER, cents INTEGER);
INSERT INTO customers VALUES (1, 'Ana'), (2, 'Bo'), (3, 'Cy');
INSERT INTO orders VALUES (1, 900), (2, 2500), (3, 4000);
"""


def main(model="local"):
    with tempfile.TemporaryDirectory() as folder:
        with closing(sqlite3.connect(path := Path(folder, "shop.db"))) as database:
            database.executescript(DATA)
        check = evaluators.SQL(path)
        actor = actors.Prompt(model, instructions=f"Answer with one SQLite query on these tables:\n{check.schema()}")
        task = Task("List the names of the customers with an order above 2000 cents.", target=["Bo", "Cy"])
        result = Reflexion(actor, check, reflectors.Feedback()).run_sync(task)
    for trial in result.trials:
        print(trial.attempt.text, trial.verdict.feedback, sep="\n")
    print(result.summary)
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
